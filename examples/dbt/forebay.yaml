# Daily sales, handed over to the dbt project in this folder. docs/recipes/dbt.md goes through it.
pipelines:
  sales:
    connections: [inbox]
    table: sales
    into: warehouse.duckdb
    on_change: replace # A file that comes again corrects the one before.
    expect: {schedule: "0 6 * * *", grace: 1h} # This becomes the source's freshness.
    schema:
      columns: # These become its tests.
        id: {required: true, unique: true}
        status: {one_of: [open, paid]}
        qty: {min: 1}

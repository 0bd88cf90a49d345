import pytest

from forebay.errors import Misconfigured
from forebay.model import Column
from forebay.targets.bigquery import column_types, ddl
from forebay.targets.sql.columns import Alterations

RANGED = {"rangePartitioning": {"field": "id", "range": {"start": "0", "end": "100", "interval": "10"}}}


@pytest.mark.parametrize(
    ("layout", "column", "told"),
    [
        (RANGED, Column("id", "decimal(21,2)"), 'partitioned by "id"'),
        ({"timePartitioning": {"field": "id"}}, Column("id", "text"), 'partitioned by "id"'),
        ({"clustering": {"fields": ["id"]}}, Column("id", "double"), 'clustered by "id"'),
        ({"clustering": {"fields": ["id"]}}, Column("renamed", "bigint"), 'clustered by "id"'),
    ],
)
def test_a_change_that_the_tables_layout_forbids_is_explained(layout, column, told):
    assert ddl.layout_columns(layout) == {"id"}
    with pytest.raises(Misconfigured, match=told):
        ddl.replace("t", layout, [column], Alterations([], {}, [], []), "labels = []")


def test_a_table_that_would_lose_its_policies_is_not_replaced():
    resource = {"schema": {"fields": [{"name": "a", "type": "STRING", "policyTags": {"names": ["private"]}}]}}
    with pytest.raises(Misconfigured, match="row access policies and policy tags"):
        ddl.check_replaceable("t", resource, hides_rows=True, gains_expiry=False)


@pytest.mark.parametrize(
    ("kind", "sql"),
    [
        ("decimal(38,9)", "NUMERIC"),
        ("decimal(29,0)", "NUMERIC"),
        ("decimal(30,0)", "BIGNUMERIC(30,0)"),
        ("decimal(11,10)", "BIGNUMERIC(11,10)"),
        ("timestamp", "DATETIME"),
        ("timestamptz", "TIMESTAMP"),
        ("list<list<bigint>>", "STRING"),
    ],
)
def test_types(kind, sql):
    assert column_types.sql_type(kind) == sql

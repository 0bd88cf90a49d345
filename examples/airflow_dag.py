"""An hourly pass as an Airflow 3 DAG. It has not been run in Airflow. docs/operations.md explains the command."""

from datetime import datetime

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG("orders", schedule="@hourly", start_date=datetime(2026, 3, 1), catchup=False):
    BashOperator(
        task_id="load",
        cwd="/srv/forebay",
        bash_command="/opt/forebay/bin/forebay run && /opt/forebay/bin/forebay status --check",
        retries=2,
    )

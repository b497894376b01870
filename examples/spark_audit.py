"""Audit questions in PySpark, on the output of `archiver export parquet --all --output DATASET`.

    spark-submit examples/spark_audit.py DATASET [--json]

Each query also runs unchanged in `archiver sql`.
"""

import argparse
import json

from pyspark.sql import SparkSession

TABLES = ("audit_trail", "production_results", "production_results_history")
QUERIES = {
    "Corrections by reviewer": """
        SELECT created_by_email, count(*) AS revisions, count(DISTINCT call_id) AS calls
        FROM audit_trail WHERE captured
        GROUP BY created_by_email ORDER BY created_by_email NULLS LAST
    """,
    "Answers that one reviewer changed after another": """
        SELECT call_id, value_key, revision, previous_value, new_value, explanation
        FROM audit_trail
        WHERE created_by <> previous_by AND CAST(previous_value AS STRING) IS DISTINCT FROM CAST(new_value AS STRING)
        ORDER BY created_at, test_run_id, call_id, value_id, revision
    """,
    "Revisions that are known to be missed": """
        SELECT call_id, value_key, count(*) AS uncaptured
        FROM audit_trail WHERE NOT captured AND NOT erased
        GROUP BY call_id, value_key ORDER BY call_id, value_key
    """,
    "Production results by month": """
        SELECT year(created_at) AS year, month(created_at) AS month, value_key, state, count(*) AS results
        FROM production_results
        GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4
    """,
    "Production values that were replaced": """
        SELECT was.call_id, was.value_key, was.value AS old_value, later.value AS new_value, was.valid_to AS snapshot
        FROM production_results_history AS was
        JOIN production_results_history AS later
            ON later.call_id = was.call_id AND later.disposition_id = was.disposition_id
            AND later.value_id = was.value_id AND later.valid_from = was.valid_to
        WHERE CAST(was.value AS STRING) IS DISTINCT FROM CAST(later.value AS STRING)
        ORDER BY was.valid_to, was.call_id, was.disposition_id, was.value_id
    """,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Run audit queries on a Parquet export.")
    parser.add_argument("dataset", help="the exported folder, by any path or URL that Spark reads")
    parser.add_argument("--json", action="store_true", help="print each query with all its rows, as a line of JSON")
    options = parser.parse_args()

    spark = SparkSession.builder.appName("audit").config("spark.sql.session.timeZone", "UTC").getOrCreate()
    for table in TABLES:
        spark.read.parquet(f"{options.dataset}/{table}").createOrReplaceTempView(table)
    for question, query in QUERIES.items():
        answer = spark.sql(query)
        if options.json:
            print(
                json.dumps({"question": question, "query": query, "rows": [row.asDict() for row in answer.collect()]})
            )
        else:
            print(question)
            answer.show(truncate=40)
    spark.stop()


if __name__ == "__main__":
    main()

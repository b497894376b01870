from tests.exports.delta_story import STEPS, export_delta, holding, in_polars, in_sql, live_a_life
from tests.s3.store import erase

RESULTS = ("--table", "production_results")


def every_version(store):
    return [
        (name, store.s3.get_object(**store.at(name), VersionId=version)["Body"].read())
        for name, version in store.versions()
    ]


def test_a_table_in_a_versioned_bucket_equals_sql_through_backfills_deletions_erasures_and_kills(
    project, seeded, vault, soak
):
    steps = STEPS if soak else STEPS[1:3]
    live_a_life(project, seeded, {"production_results": vault.url}, lambda _: every_version(vault), 2, steps)


def test_a_file_that_the_store_will_not_delete_is_reported_until_it_is_gone(filled, seeded, vault):
    export_delta(filled, vault.url, *RESULTS)
    [name] = [name for name in vault.names() if name.endswith(".parquet")]
    vault.s3.put_object_legal_hold(**vault.at(name), LegalHold={"Status": "ON"})
    erase(filled, seeded.calls[0])
    for _ in range(2):
        assert name in export_delta(filled, vault.url, *RESULTS, code=3)
    assert in_polars(vault.url) == in_sql(filled, "production_results")
    vault.s3.put_object_legal_hold(**vault.at(name), LegalHold={"Status": "OFF"})
    export_delta(filled, vault.url, *RESULTS)
    assert holding(every_version(vault), seeded.calls[0]) == []


def test_a_missing_bucket_a_full_prefix_and_a_refused_commit_are_explained(filled, store, proxy):
    assert "Create the bucket" in export_delta(filled, "s3://no-such-bucket/table", code=1)
    proxy.refuse(lambda request: request.method == "PUT" and request.name.startswith("_delta_log"))
    assert "AccessDenied" in export_delta(filled, store.url, code=1)
    proxy.reset()
    store.write("notes.txt", b"Mine")
    assert "no Delta table" in export_delta(filled, store.url, code=2)

from tests.doctor.conftest import examine


def test_doctor_reads_a_mirror_in_s3_and_names_no_bucket(filled, store):
    url = f"s3://{store.bucket}/mirror"
    filled.run("export", "s3", "--mirror", "--output", url)
    entry = '[[export]]\nexporter = "s3"\noutput = "{}"\noptions = {{mirror = true}}\n'
    filled.configure(entry.format(url) + entry.format("s3://acme-lacks-this/mirror"))
    findings = examine(filled, code=5)
    assert findings["export 1"]["result"] == "passed" and "has its newest log entry" in findings["export 1"]["text"]
    assert "NoSuchBucket" in findings["export 2"]["text"] and "acme" not in findings["export 2"]["text"]

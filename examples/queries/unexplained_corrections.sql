-- Which corrections were made without a reason?
SELECT created_at, call_id, value_key, revision, created_by_email
FROM audit_trail
WHERE captured AND coalesce(trim(explanation), '') = ''
ORDER BY created_at, call_id, value_key, revision

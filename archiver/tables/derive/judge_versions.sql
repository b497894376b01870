SELECT j.id AS judge_version_id, j.judgeId AS judge_id, context ->> 'agent_id' AS agent_id,
    j.versionNumber AS version_number, j.name, j.description, j.modality, j.systemPromptMd AS system_prompt_md,
    j.promptMd AS prompt_md, j.levels, stamp.*
FROM (
    SELECT stamp, context, from_json(body, '{
        "id": "TEXT", "judgeId": "TEXT", "versionNumber": "BIGINT", "name": "TEXT", "description": "TEXT",
        "modality": "TEXT", "systemPromptMd": "TEXT", "promptMd": "TEXT", "levels": "JSON"
    }') AS j
    FROM source
)

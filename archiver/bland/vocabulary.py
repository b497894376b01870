"""What Bland's status words mean. A word that is not here counts as unfinished."""

FINISHED = ("complete", "partial", "failed", "cancelled")
"""Of a test run, a test row or a backfill."""
FINISHED_IN_PRODUCTION = ("complete", "failed", "cancelled")
CORRECTABLE = ("complete", "partial", "failed")
"""The test runs that people may correct."""

TEXT_CHANNELS = ("sms", "rcs", "whatsapp", "imessage")
"""Those that the list of conversations may cover. Bland documents it for SMS alone."""
VOICE_CHANNELS = ("voice", "web_voice")

IN_SQL = {
    name: "(" + ", ".join(f"'{status}'" for status in statuses) + ")"
    for name, statuses in {
        "finished": FINISHED,
        "finished_in_production": FINISHED_IN_PRODUCTION,
        "correctable": CORRECTABLE,
    }.items()
}
"""For SQL files, which write `status IN $finished`."""

import pytest


@pytest.fixture
def corrected(project, org, seeded):
    """Three snapshots, and a cell of each of two calls revised twice."""
    for number in range(3):
        if number:
            for call in seeded.calls[:2]:
                org.correct(seeded.run, call, seeded.values[0], explanation=f"why {number}", by=seeded.reviewers[0])
        project.snapshot()
    return project

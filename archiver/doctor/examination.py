"""All of the doctor's checks, in order. A fault in one stops only those that need it."""

from msgspec import Struct

from archiver.bland.api_key import read_api_key
from archiver.config import Config
from archiver.doctor.findings import Finding, anonymous, paths_of
from archiver.doctor.host import check_host
from archiver.doctor.mirrors import check_exports
from archiver.doctor.service import check_service, unreached
from archiver.errors import UsageError


class Examination(Struct):
    setup: dict[str, Finding]
    access: dict[str, Finding]
    assumptions: dict[str, Finding]
    requests: int

    @property
    def findings(self) -> list[Finding]:
        return [*self.setup.values(), *self.access.values(), *self.assumptions.values()]


def examine(config: Config) -> Examination:
    setup = check_host(config) | check_exports(config)
    try:
        service = check_service(config, read_api_key())
    except UsageError as error:
        setup["connection"] = Finding("failed", anonymous(error, *paths_of(config)))
        service = unreached("Bland was not asked.")
    return Examination(setup | service.setup, service.access, service.assumptions, service.requests)

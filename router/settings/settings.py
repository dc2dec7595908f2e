"""The whole config: breakeven.toml after it has been read and checked."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, PrivateAttr, StringConstraints, ValidationInfo, field_validator

from models.catalogue.overrides import CatalogueOverrides
from models.economics.costs import Costs
from models.economics.prices.price_list import provider_at
from models.errors import InputError, suggest
from models.frozen import Frozen
from models.serving.deployment import Deployment
from router.privacy.keys import HIDDEN, SHORTEST_SECRET, hide_keys, looks_like_key
from router.privacy.scrubber import Scrubber
from router.settings.endpoint import Endpoint
from router.settings.experiment import Experiment
from router.settings.field_types import beside_config
from router.settings.secrets import STORE_KEY_VARIABLES, hide_secrets, written_secrets
from router.settings.server import Server
from router.settings.storage import Storage

# Names travel in HTTP headers, metric labels and `--set` keys.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]


class Settings(Frozen):
    ledger: Path | str = Field(default="ledger", validate_default=True)
    """The ledger's folder, or `s3://bucket/prefix`."""
    endpoints: dict[Name, Endpoint] = {}
    """OpenAI-compatible URLs and models, managed or self-hosted."""
    deployments: dict[Name, Deployment] = {}
    """Ways of serving a model on a system. You need not own the hardware or be running it."""
    experiments: dict[Name, Experiment] = {}
    """The comparisons to make, each between a baseline and its candidates."""
    costs: Costs = Costs()
    """What it costs to own or rent GPUs."""
    catalogue: CatalogueOverrides = CatalogueOverrides()
    """Your own GPUs, fabrics, systems and models."""
    server: Server = Server()
    """The router's address and limits."""
    storage: Storage = Storage()
    """What the ledger keeps, and for how long."""

    _path: Path = PrivateAttr(default=Path("breakeven.toml"))
    _dotenv: dict[str, str] = PrivateAttr(default_factory=dict)

    @field_validator("ledger", mode="before")
    @classmethod
    def _locate_ledger(cls, value: object, info: ValidationInfo) -> Path | str:
        if isinstance(value, Path):
            return value
        if not isinstance(value, str) or not value or ("://" in value and not value.startswith("s3://")):
            raise ValueError('give a folder, such as "ledger", or "s3://bucket/prefix"')
        return value if value.startswith("s3://") else beside_config(Path(value), info)

    def read_from(self, path: Path, dotenv: Mapping[str, str]) -> Self:
        located = self.model_copy()
        located._path, located._dotenv = path, dict(dotenv)
        return located

    @property
    def path(self) -> Path:
        """The config file as the user named it, for messages."""
        return self._path

    @property
    def folder(self) -> Path:
        return self._path.absolute().parent

    def secret(self, variable: str) -> str | None:
        """Read a variable from the environment, or else from the `.env` beside the config. A blank one
        counts as missing."""
        return (os.environ.get(variable) or self._dotenv.get(variable) or "").strip() or None

    @property
    def key_variables(self) -> set[str]:
        """The names of the environment variables that hold the router's keys."""
        named = [each.api_key_env for each in self.endpoints.values()]
        named += [each.match.api_key_env for each in self.experiments.values()]
        named += STORE_KEY_VARIABLES if isinstance(self.ledger, str) else ()
        return set(filter(None, (*named, self.server.client_keys_env)))

    def scrubber(self) -> Scrubber:
        """Build the scrubber for this config's keys and `redact` patterns."""
        found = {key.strip() for name in self.key_variables for key in (self.secret(name) or "").split(",")}
        found.update(*map(written_secrets, self.endpoints.values()))
        # The longest come first, in case one contains another.
        secrets = sorted(
            (key for key in found if len(key) >= SHORTEST_SECRET), key=lambda key: (-len(key), key)
        )
        return Scrubber(
            self.storage.redact,
            self.storage.redact_with,
            keys=tuple(filter(looks_like_key, secrets)),
            secrets=tuple(secrets),
            model_names=frozenset(each.model for each in self.endpoints.values()),
        )

    def paid_source(self, name: str) -> str | None:
        """Return the real, priced endpoint that writes an emulated one's answers, if any. Those calls are
        not metered."""
        source = name
        for _ in self.endpoints:
            endpoint = self.endpoints.get(source)
            if endpoint and endpoint.emulate and endpoint.emulate.answers_from:
                source = endpoint.emulate.answers_from
            elif endpoint and endpoint.priced and not endpoint.emulate and source != name:
                return source
        return None

    def provider_of(self, name: str) -> str:
        """Return who bills for an endpoint: its `provider`, the provider at its address, or its own name."""
        endpoint = self.endpoints[name]
        return (endpoint.provider or provider_at(endpoint.base_url or "") or name).lower()

    def billing_key(self, name: str, table: Mapping[str, object]) -> str | None:
        """Find an endpoint's entry in `costs.api_commitments` or `costs.invoices`."""
        if name in table:
            return name
        return next((key for key in table if key.lower() == self.provider_of(name)), None)

    def invoiced_with(self, name: str) -> list[str]:
        """List the endpoints whose calls are on the same invoice as this one's."""
        key = self.billing_key(name, self.costs.invoices)
        billed = (each for each in self.endpoints if self.billing_key(each, self.costs.invoices) == key)
        return list(billed) if key else [name]

    def costs_for(self, name: str) -> Costs:
        """Return `costs` with `api_commitment` and `invoice` set to those of this endpoint's provider."""
        tables: dict[str, Mapping[str, object]] = {
            "api_commitment": self.costs.api_commitments,
            "invoice": self.costs.invoices,
        }
        own = {field: table[key] for field, table in tables.items() if (key := self.billing_key(name, table))}
        return self.costs.model_copy(update=own) if own else self.costs

    def pick_experiment(self, name: str | None = None) -> str:
        """Return the experiment that `--experiment` names, or the only one if it names none."""
        if not self.experiments:
            raise InputError(f"{self.path} has no experiment. Add an [experiments.NAME] table.")
        if name is None and len(self.experiments) > 1:
            names = ", ".join(self.experiments)
            raise InputError(f"{self.path} has several experiments. Name one with --experiment: {names}.")
        if name is not None and name not in self.experiments:
            raise InputError(f"{self.path} has no experiment {name!r}. {suggest(name, self.experiments)}")
        return name or next(iter(self.experiments))

    def public(self) -> dict[str, Any]:
        """Return the settings without secrets, absolute paths or emulators' addresses, for storing and
        comparing."""
        document = self.model_dump(mode="json", exclude_defaults=True)
        for endpoint in document.get("endpoints", {}).values():
            if "emulate" in endpoint:
                endpoint.pop("base_url", None)
        hide_secrets(document, scrubber := self.scrubber())
        public: dict[str, Any] = _portable(document, f"{self.folder}{os.sep}", scrubber.keys)
        return public

    def public_json(self) -> str:
        return json.dumps(self.public(), sort_keys=True)

    def fingerprint(self) -> str:
        return hashlib.sha256(self.public_json().encode()).hexdigest()[:16]


def _portable(value: Any, folder: str, keys: tuple[str, ...]) -> Any:
    """Make paths relative, hide keys, and take the credentials and the query out of URLs."""
    if isinstance(value, dict):
        return {key: _portable(each, folder, keys) for key, each in value.items()}
    if isinstance(value, list):
        return [_portable(each, folder, keys) for each in value]
    if not isinstance(value, str):
        return value
    value = hide_keys(value, keys)
    if value.startswith(("http://", "https://")):
        try:
            url = urlsplit(value)
        except ValueError:
            return HIDDEN
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
    return value.removeprefix(folder)

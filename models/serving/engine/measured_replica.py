"""A replica on the fabric that was found on a node, in place of the catalogue's."""

from dataclasses import replace

from models.catalogue.catalogue import Catalogue
from models.fabric.acceptance.measured import measured_wiring, weakened
from models.fabric.acceptance.sold import Sold
from models.fabric.readers.gathered import Gathered
from models.serving.deployment import Deployment
from models.serving.engine.replica import Replica, resolve


def sold_for(deployment: Deployment, catalogue: Catalogue) -> Sold:
    return Sold.of(deployment.system, catalogue, deployment.fabric, deployment.network)


def resolve_found(
    deployment: Deployment, catalogue: Catalogue, gathered: Gathered | None, place: str = ""
) -> Replica:
    """Resolve a deployment on its measured wiring, or on the catalogue's if nothing was gathered."""
    as_sold = resolve(deployment, catalogue, place)
    if gathered is None:
        return as_sold
    sold = sold_for(deployment, catalogue)
    replica = resolve(deployment, catalogue, place, measured=measured_wiring(gathered, sold))
    return replace(replica, wiring=weakened(replica.wiring, gathered, sold))

"""Cloud bills, in which models are a few meters among other services: Azure, AWS's CUR and FOCUS."""

import re
from collections.abc import Iterator

from router.bills.charge import Charge
from router.bills.formats.format import ExportFormat, ExportPass, inner, label, with_tokens
from router.bills.formats.meters import token_count, token_meter
from router.bills.names import provider_named
from router.files.record import Record

_MODEL_SERVICE = re.compile(r"foundry models|openai|bedrock", re.IGNORECASE)
_MARKETPLACE = re.compile(r"(.+?)\s*\(Amazon Bedrock Edition\)", re.IGNORECASE)
_AWS_REGION = re.compile(r"^(?:[A-Z]{2,4}\d|EU)-")
_NOT_USAGE = re.compile(r"tax|credit|refund|rounding", re.IGNORECASE)


def _metered(
    charge: Charge, *, meter: str, service: str, kind: str, quantity: float | None, unit: str
) -> Charge:
    """Complete a charge from its meter, or mark it as left out if it is not for a model."""
    in_tokens = "token" in f"{meter} {unit}".lower()
    reading = token_meter(_AWS_REGION.sub("", meter)) if in_tokens else None
    if reading is None and not _MODEL_SERVICE.search(service):
        charge.left_out = "rows for other cloud services"
    elif _NOT_USAGE.search(kind):
        charge.left_out = "rows of tax, credits and refunds"
    elif reading is None:
        charge.is_fee = True
    else:
        marketplace = _MARKETPLACE.search(service)
        charge.model, charge.tier = marketplace[1] if marketplace else reading.model, reading.tier
        # A discount repeats the meter of the usage that it applies to.
        is_discount = "discount" in kind.lower() or (charge.usd or 0) < 0 < (quantity or 0)
        with_tokens(charge, reading.counts, token_count(0 if is_discount else quantity, unit))
    return charge


def _read_azure(row: Record, reading: ExportPass) -> Iterator[Charge]:
    usd = row.number("costInUsd", "costUSD")
    if usd is None:
        billed = row.number("costInBillingCurrency", "cost", "preTaxCost")
        usd = reading.dollars(billed, label(row, "billingCurrency", "billingCurrencyCode", "currency"))
    charge = Charge(
        report="Azure cost details",
        provider="azure",
        at_s=reading.start_s(row, "date", "usageDate", "usageDateTime", month_first=True),
        project=label(row, "resourceGroupName", "resourceGroup", "subscriptionName"),
        usd=usd,
    )
    yield _metered(
        charge,
        meter=label(row, "meterName") or "",
        service=f"{label(row, 'meterCategory')} {label(row, 'meterSubCategory')}",
        kind=label(row, "chargeType") or "",
        quantity=row.number("quantity", "usageQuantity"),
        unit=label(row, "unitOfMeasure") or "",
    )


def _read_cur(row: Record, reading: ExportPass) -> Iterator[Charge]:
    charge = Charge(
        report="AWS cost and usage",
        provider="aws",
        at_s=reading.start_s(row, "line_item_usage_start_date"),
        until_s=reading.end_s(row, "line_item_usage_end_date"),
        project=label(row, "line_item_usage_account_name", "line_item_usage_account_id"),
        usd=reading.dollars(row.number("line_item_unblended_cost"), label(row, "line_item_currency_code")),
    )
    product = label(inner(row, "product"), "product_name") or label(row, "product_product_name")
    meter, unit = label(row, "line_item_usage_type") or "", label(row, "pricing_unit") or ""
    if "token" not in unit.lower():
        # The Marketplace counts tokens in millions, and AWS's own listings count them in thousands.
        unit = "1M" if "MP:" in meter else "1K"
    yield _metered(
        charge,
        meter=meter,
        service=product or label(row, "line_item_product_code") or "",
        kind=label(row, "line_item_line_item_type") or "",
        quantity=row.number("line_item_usage_amount"),
        unit=unit,
    )


def _read_focus(row: Record, reading: ExportPass) -> Iterator[Charge]:
    # Usage that was paid for in advance is billed at zero, and its cost is then the amortised one.
    billed = row.number("BilledCost") or row.number("EffectiveCost") or row.number("BilledCost")
    usd = row.number("x_BilledCostInUsd") or reading.dollars(billed, label(row, "BillingCurrency"))
    names = (label(row, name) for name in ("SkuMeter", "x_SkuMeterName", "x_UsageType", "ChargeDescription"))
    meters = [name for name in names if name]
    meter = next((name for name in meters if token_meter(name)), "")
    service = label(row, "ServiceName") or ""
    provider = provider_named(label(row, "ServiceProviderName", "ProviderName", "InvoiceIssuerName"))
    charge = Charge(
        report="FOCUS",
        provider=provider or _provider_of_meter(meter, service),
        at_s=reading.start_s(row, "ChargePeriodStart"),
        until_s=reading.end_s(row, "ChargePeriodEnd"),
        project=label(row, "SubAccountName", "SubAccountId"),
        usd=usd,
    )
    consumed = "token" in (label(row, "ConsumedUnit") or "").lower() or not row.get("PricingQuantity")
    measure = "Consumed" if consumed and row.get("ConsumedQuantity") is not None else "Pricing"
    yield _metered(
        charge,
        meter=meter,
        service=service,
        kind=label(row, "ChargeCategory") or "",
        quantity=row.number(f"{measure}Quantity"),
        unit=label(row, f"{measure}Unit") or "",
    )


def _provider_of_meter(meter: str, service: str) -> str | None:
    """Tell the cloud from how it names its meters, for an export that leaves out the provider."""
    if _AWS_REGION.match(meter) or "bedrock" in service.lower():
        return "aws"
    return "azure" if meter.lower().endswith(" tokens") else None


AZURE = ExportFormat((("meterName", "unitOfMeasure"),), _read_azure)
CUR = ExportFormat((("line_item_usage_type", "line_item_usage_amount"),), _read_cur)
FOCUS = ExportFormat(
    (("ChargePeriodStart", "BilledCost"), ("ChargePeriodStart", "EffectiveCost")), _read_focus
)

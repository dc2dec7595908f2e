import csv
from dataclasses import fields

import pytest
from pydantic import ValidationError

from models.catalogue.catalogue import load_catalogue
from models.catalogue.hardware import Fabric
from models.catalogue.overrides import CatalogueOverrides
from models.errors import InputError
from models.serving.capacity.uncertainty import extrapolations
from models.serving.deployment import Deployment
from models.serving.engine.replica import resolve
from tests.support.outside import shared_data
from tests.support.replicas import CATALOGUE, LLAMA_70B


def overridden(**sections):
    return load_catalogue(CatalogueOverrides.model_validate(sections))


@pytest.mark.parametrize(
    ("quote", "gbyte_s"),
    [
        ("400 Gb/s", 50),
        ("400Gbps", 50),
        ("1.6 Tbit/s", 200),
        ("800 Gb/s bidirectional", 50),
        ("900 GB/s bidirectional", 450),
        ("1,800 GB/s Bidirectional", 900),
        ("1.8 TB/s both ways", 900),
        ("31.5 GB/s per direction", 31.5),
    ],
)
def test_a_bandwidth_is_held_per_direction_and_survives_a_round_trip(quote, gbyte_s):
    fabric = Fabric(kind="switched", bandwidth=quote)
    assert fabric.gbyte_s == gbyte_s
    assert Fabric.model_validate_json(fabric.model_dump_json()) == fabric


@pytest.mark.parametrize(
    "quote", ["900 GB/s", 900, "900", "400 gb/s", "1,8 TB/s both ways", "0 Gb/s", "9 GB/s all"]
)
def test_an_ambiguous_bandwidth_is_refused(quote):
    with pytest.raises(ValidationError, match=r"Write|Check the number"):
        Fabric(kind="switched", bandwidth=quote)


def test_every_shipped_entry_has_a_source_and_a_date():
    entries = [entry for section in fields(CATALOGUE) for entry in getattr(CATALOGUE, section.name).values()]
    quotes = [value for entry in entries for _, value in entry if hasattr(value, "ratio")]
    assert len(quotes) > 50
    assert [each for each in entries + quotes if each.source == "the config" or not each.date] == []


def test_every_shipped_system_names_parts_that_exist():
    assert (
        overridden(systems={name: {} for name in CATALOGUE.systems}).systems.keys()
        == CATALOGUE.systems.keys()
    )


def test_a_missing_price_is_a_named_ratio_or_unknown():
    price = CATALOGUE.systems["pcie-8x-h100"].purchase_usd
    assert (price.value, price.ratio, price.of) == (pytest.approx(0.78 * 250_142), 0.78, "hgx-h100")
    assert CATALOGUE.systems["vera-rubin-nvl72"].purchase_usd is None


@pytest.mark.parametrize("table", ["architectures.csv", "architectures_2026.csv"])
def test_parameter_counts_match_the_published_table(table):
    with shared_data(f"serving/{table}").open() as file:
        for row in csv.DictReader(file):
            model = CATALOGUE.models[row["model"]]
            assert model.total_params == pytest.approx(int(row["total_params"]), rel=1e-4), row["model"]
            growing = [group for group in model.groups if not (group.window and model.index_top_k)]
            elements = sum(group.layers * group.cache_width / group.tokens_per_entry for group in growing)
            assert elements == int(row["kv_elems_per_token"]), row["model"]


def test_every_model_states_its_context_limit_and_what_it_takes():
    unstated = [
        name
        for name, model in CATALOGUE.models.items()
        if None in (model.context_tokens, model.takes_tools, model.takes_images)
    ]
    assert unstated == []


def test_every_published_gpu_is_listed():
    with shared_data("serving/gpus.csv").open() as file:
        assert {row["gpu"] for row in csv.DictReader(file)} <= CATALOGUE.gpus.keys()


def test_an_override_changes_only_what_it_names():
    system = overridden(systems={"hgx-h100": {"purchase_usd": 200_000}}).systems["hgx-h100"]
    assert (system.purchase_usd.value, system.purchase_usd.source) == (200_000, "the config")
    assert system.power_kw == CATALOGUE.systems["hgx-h100"].power_kw
    assert load_catalogue().systems["hgx-h100"].purchase_usd.value == 250_142


def test_a_custom_system_runs_and_is_extrapolated():
    catalogue = overridden(
        gpus={"xpu": {"like": "B200-SXM-180GB", "memory_gib": 256}},
        fabrics={"fusion": {"kind": "switched", "bandwidth": "1.8 TB/s bidirectional", "domain": 32}},
        systems={"rack": {"gpu": "xpu", "fabric": "fusion", "gpus_per_node": 32}},
    )
    replica = resolve(Deployment(model=LLAMA_70B, system="rack", tp=4), catalogue)
    assert extrapolations(replica) == (
        "no serving measurement covers xpu",
        "no measurement covers its fabric",
    )


def test_a_wrong_name_in_an_override_gets_a_suggestion():
    with pytest.raises(InputError, match=r"catalogue\.systems\.hgx-h100\.network.*Did you mean 'ib-ndr'"):
        overridden(systems={"hgx-h100": {"network": "ibndr"}})
    with pytest.raises(ValidationError, match="Did you mean 'hgx-h100'"):
        overridden(systems={"mine": {"like": "hgxh100"}})


@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("mistralai/Mixtral-8x7B-Instruct-v0.1", "mistralai/Mixtral-8x7B-v0.1"),
        ("meta-llama/Llama-3.1-8B", "meta-llama/Llama-3.1-8B-Instruct"),
        ("meta-llama/Llama-2-70b-chat-hf", "meta-llama/Llama-2-70b-hf"),
        ("RedHatAI/Meta-Llama-3.1-70B-Instruct-quantized.w4a16", "meta-llama/Llama-3.1-70B-Instruct"),
        ("Qwen/Qwen2-72B-Instruct-GPTQ-Int4", "Qwen/Qwen2-72B"),
        ("Qwen/Qwen3-32B-FP8", "Qwen/Qwen3-32B"),
    ],
)
def test_a_sibling_takes_the_dimensions_and_keeps_its_name(name, listed):
    replica = resolve(Deployment(model=name, system="hgx-h100", tp=4), CATALOGUE)
    assert (replica.model, replica.deployment.model) == (CATALOGUE.models[listed], name)


@pytest.mark.parametrize(
    "name", ["Qwen/Qwen3-4B", "mistralai/Mistral-7B-v0.3", "Qwen/Qwen2-VL-7B", "instruct"]
)
def test_another_size_or_version_is_no_sibling(name):
    with pytest.raises(InputError, match="not in the catalogue"):
        resolve(Deployment(model=name, system="hgx-h100"), CATALOGUE)

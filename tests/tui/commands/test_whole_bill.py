"""One verdict for several experiments, through a real ledger and the commands."""

import copy
import datetime
import json
import re
import time

import pytest

from tests.support.cli import run
from tests.support.companies import Company
from tests.support.configs import write_config
from tests.support.reports import Page, csv_rows, markdown_page, shown_text
from tests.support.screens import dashboard, press, see
from tests.support.worlds import TODAY_S, Stream

pytestmark = pytest.mark.system

PEOPLE_USD = 100_000 / 12
FIVE = ("a", "b", "c", "d", "e")
TODAY = datetime.datetime.now(datetime.UTC).date()


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    """Five small workloads, a large one with long prompts, and some that must not justify a fleet."""
    company = Company(tmp_path_factory.mktemp("company"))
    company.document["costs"]["quotes"] = {"rackco": {"system": "hgx-h100", "purchase_usd": 250_000}}
    for name in FIVE:
        company.workload(name, 14_000, baseline="azure" if name == "a" else "api")
    company.workload("long", 300_000, Stream(500, input_tokens=4000), requests_per_s=4)
    company.workload("untested", 90_000, Stream(300, paired=0))
    company.workload("unswept", 90_000, requests_per_s=None)
    company.workload("poor", 30_000, Stream(500, trial_accepts=0.5))
    good, bad = Stream(500, tags=["easy"]), Stream(500, tags=["hard"], trial_accepts=0.5)
    company.workload("mixed", 120_000, good, bad)
    return company


@pytest.fixture
def only(ledger):
    """Keep some experiments of the ledger in the config, with more keys of [costs]."""

    def keep(*names, **costs):
        company = copy.copy(ledger)
        company.document = copy.deepcopy(ledger.document)
        company.document["experiments"] = {name: company.document["experiments"][name] for name in names}
        company.document["costs"] |= costs
        return company

    return keep


def actions(plan):
    return {name: each["action"] for name, each in plan["workloads"].items()}


def headline(decision):
    return next(each for each in decision["options"] if each["id"] == decision["headline_option"])


def test_five_workloads_that_each_lose_alone_share_one_server_and_one_team(only):
    company = only(*FIVE)
    assert company.json("--experiment", "b")["verdict"] == "not_justified"
    whole = company.json()
    assert (whole["verdict"], whole["timing"], whole["order_by"]) == ("justified", "buy_now", str(TODAY))
    assert set(actions(whole).values()) == {"move_to_fleet"}
    assert [fleet["nodes"] for fleet in whole["fleets"]] == [1]
    assert whole["cash_committed_usd"] == 260_000
    assert whole["breakdown_usd"]["people"] == pytest.approx(PEOPLE_USD)
    assert whole["monthly_api_usd"] == pytest.approx(70_000)
    assert sum(each["monthly_usd"] for each in whole["workloads"].values()) == pytest.approx(
        whole["monthly_usd"]
    )


def test_two_workloads_on_a_shared_fleet_name_one_purchase_and_split_it_by_gpu_time(only):
    company = only("b", "long", shared_fleet=["b", "long"])
    small, large = (headline(company.json("--experiment", name)) for name in ("b", "long"))
    whole = company.json()
    assert small["cash_committed_usd"] == large["cash_committed_usd"] == whole["cash_committed_usd"]
    assert small["payback_months"] == large["payback_months"]
    # The small one has 2.8M requests a month at 10 a second, and the large one 24M at 4 a second.
    assert (small["fleet_share"], large["fleet_share"]) == pytest.approx((0.28 / 6.28, 6 / 6.28), rel=0.2)
    assert small["fleet_share"] + large["fleet_share"] == pytest.approx(1)
    assert small["monthly_usd"] + large["monthly_usd"] == pytest.approx(whole["monthly_usd"])


@pytest.mark.parametrize("other", ["untested", "unswept", "poor"])
def test_a_workload_that_loses_alone_does_not_pass_with_one_whose_evidence_has_a_gap(only, other):
    company = only("b", other, shared_fleet=["b", other])
    assert company.json("--experiment", "b")["verdict"] != "justified"
    whole = company.json()
    assert whole["verdict"] == ("not_justified" if other == "poor" else "undecided")
    assert not any(fleet["tenure"] != "on_demand" for fleet in whole["fleets"])
    assert whole["cash_committed_usd"] == 0


def test_an_unswept_workload_shows_the_purchase_that_a_rented_trial_would_confirm(only):
    whole = only("b", "unswept").json()
    assert (whole["timing"], whole["order_by"]) == ("rent_first", None)
    assert "sweep" in whole["next_step"]
    assert whole["if_confirmed"]["cash_committed_usd"] > 0


def test_no_workload_is_put_on_a_model_that_was_not_tried_on_it(only):
    company = only("b", "long")
    small = {"model": "meta-llama/Llama-3.1-8B-Instruct", "system": "hgx-h100", "quality_from": "trial"}
    company.document["deployments"]["tiny"] = small
    whole = company.json()
    plans = filter(None, (whole, whole["if_confirmed"]))
    assert {each["server"] for plan in plans for each in plan["workloads"].values()} == {"nvswitch"}


def test_spend_that_was_never_tested_stays_and_is_shown_as_not_covered(only):
    invoice = {"total_usd": 20_000 * 30 / (365 / 12), "start": "2020-04-01", "end": "2020-04-30"}
    whole = only("a", "long", "untested", "poor", invoices={"azure": invoice}).json()
    staying = {name: each for name, each in whole["workloads"].items() if each["action"] == "stay"}
    assert {name: each["covered"] for name, each in staying.items()} == {
        "untested": False,
        "poor": True,
        "(rest of the azure invoice)": False,
    }
    assert whole["not_covered_usd"] == pytest.approx(90_000 + 6_000)
    assert whole["monthly_api_usd"] == pytest.approx(440_000)


def test_an_experiment_whose_quality_holds_for_one_tag_moves_only_that_tag(only):
    whole = only("b", "mixed").json()
    assert actions(whole) == {"b": "move_to_fleet", "mixed/easy": "move_to_fleet", "mixed/hard": "stay"}
    assert whole["workloads"]["mixed/hard"]["monthly_usd"] == pytest.approx(60_000)
    assert whole["monthly_api_usd"] == pytest.approx(134_000)


def test_a_commitment_is_charged_only_to_workloads_that_leave_its_provider(only):
    owed = {"usd_per_month": 14_000, "until": str(TODAY.replace(day=1, year=TODAY.year + 6))}
    whole = only(*FIVE, api_commitments={"azure": owed}).json()
    assert actions(whole) == dict.fromkeys(FIVE, "move_to_fleet") | {"a": "stay"}
    assert "unused_commitment" not in whole["breakdown_usd"]


def test_the_order_is_timed_to_arrive_as_a_commitment_ends(only):
    until = TODAY + datetime.timedelta(days=300)
    whole = only(*FIVE, api_commitments={"api": {"usd_per_month": 56_000, "until": str(until)}}).json()
    assert (whole["verdict"], whole["timing"]) == ("justified", "wait")
    assert whole["order_by"] == str(until - datetime.timedelta(days=61))
    assert whole["breakdown_usd"]["unused_commitment"] > 0
    assert whole["next_step"].startswith(f"Wait until {whole['order_by']}. Then sign the quote from rackco")


def test_a_fleet_must_survive_falling_prices_and_beat_an_untried_host(only):
    company = only("a", "b", "c")
    assert company.json()["verdict"] == "justified"
    hosts = company.json(
        *(word for name in "abc" for word in ("--set", f"experiments.{name}.ruled_out_hosts=[]"))
    )
    assert (hosts["verdict"], hosts["reasons"][0]["topic"]) == ("undecided", "rival")
    assert "ruled_out_hosts" in hosts["next_step"]
    del company.document["costs"]["api_price_change_per_year"]
    falling = company.json()
    assert (falling["verdict"], falling["reasons"][0]["topic"]) == ("undecided", "outlook")


def test_a_cheap_rental_is_taken_in_place_of_a_purchase(only):
    company = only(*FIVE)
    company.document["costs"]["quotes"]["cloudco"] = {"system": "hgx-h100", "reserved_usd_per_gpu_hour": 0.6}
    whole = company.json()
    assert (whole["verdict"], whole["timing"]) == ("not_justified", "rent_first")
    assert [(fleet["tenure"], fleet["quote"]) for fleet in whole["fleets"]] == [("reserved", "cloudco")]


def test_every_format_leads_with_the_table_and_page_one_reconciles(only, tmp_path):
    company = only("a", "long", "poor")
    whole, path = company.json(), company.settings.path
    files = {suffix: tmp_path / f"bill{suffix}" for suffix in (".html", ".md", ".csv", ".xlsx", ".json")}
    for outputs in (files.values(), [files[".json"]]):
        result = run("report", "--config", path, *(word for each in outputs for word in ("-o", each)))
        assert result.exit_code == 0, result.output
    assert json.loads(files.pop(".json").read_text()) == whole
    for suffix, file in files.items():
        assert whole["sentence"] in shown_text(file.read_bytes(), suffix)
    total = ["Total", "", "", "$344,000", f"${whole['monthly_usd']:,.0f}"]
    cover = Page(files[".html"].read_text().split("<nav")[0])
    assert total in cover.rows and total in markdown_page(files[".md"].read_bytes()).rows
    for words in (
        "big-on-azure",
        "Llama-3.3-70B-Instruct",
        "hgx-h100",
        "rackco",
        "Left behind",
        "make it wrong",
    ):
        assert words in cover.text
    shown = {
        row["row"]: row["text"] for row in csv_rows(files[".csv"].read_bytes()) if row["topic"] == "Summary"
    }
    cash, saved, payback = (
        float(re.match(r"\$?([\d,.]+)", shown[name])[1].replace(",", ""))
        for name in ("Cash for hardware", "Cash saved a month", "Payback in months of service")
    )
    assert cash / saved == pytest.approx(payback, abs=0.1)
    terminal = run("verdict", "--config", path).stdout
    assert re.search(r"Total +\$344,000 +\$[\d,]+", terminal)
    # A path is never folded, because its command must be pasted whole.
    assert max(len(line) for line in terminal.splitlines() if str(path) not in line) <= 80


async def test_the_dashboard_leads_with_the_table_and_opens_a_workload_at_its_quote(only):
    company = only("b", "long")
    async with dashboard(company.settings.path) as pilot:
        assert "$314,000" in await see(pilot, "Llama-3.3-70B on owned hgx-h100")
        await press(pilot, "enter")
        await see(pilot, "long (2 of 2)")
        await see(pilot, "Cost per 1,000 accepted outputs")
        await press(pilot, "5")
        pilot.app.query_one("#purchase").value = "100k"
        await see(pilot, "costs.quotes.rackco.purchase_usd=100000")
        assert pilot.app.page.tried.headline.price_usd == 100_000
        assert "--experiment" in await see(pilot, "breakeven verdict")
        await press(pilot, "escape", "0")
        await see(pilot, "Enter opens a workload")


def test_a_report_lists_the_lead_time_that_it_uses(only, tmp_path):
    company = only("long")
    company.document["costs"]["quotes"]["rackco"]["lead_time_months"] = 5
    run("report", "--config", company.settings.path, "-o", tmp_path / "one.csv")
    rows = csv_rows((tmp_path / "one.csv").read_bytes())
    leads = [row for row in rows if row["topic"] == "Inputs" and "lead time" in row["row"].lower()]
    assert {row["value"] for row in leads if row["column"] == "Value"} <= {"5", "5.0"} and leads
    assert any("delivery, which takes 5 months" in row["text"] for row in rows)


def test_changes_names_what_new_evidence_and_an_edited_config_did(tmp_path):
    company = Company(tmp_path)
    for name in ("a", "b"):
        company.workload(name, 40_000)
    company.document["costs"]["people_usd_per_year"] = 160_000
    # The first tenth of the two days' traffic came before this.
    age = f"{(time.time() - TODAY_S) / 3600 + 43.2:.3f}h"
    for scope in ((), ("--experiment", "a")):
        found = company.json("--changes", age, *scope)
        changes = found["changes"]
        assert (changes["verdict_then"], found["verdict"]) == ("undecided", "justified")
        assert changes["settings"] == [
            {"what": "costs.people_usd_per_year", "before": "none", "after": "160,000"}
        ]
        assert any((each["before"], each["after"]) == ("50", "500") for each in changes["figures"])
        assert "New evidence made the verdict justified." in changes["causes"]
        assert any(each.startswith("The changes to the config took") for each in changes["causes"])
    shown = run("verdict", "--config", company.settings.path, "--changes", "52w").stdout
    assert "from undecided to justified" in " ".join(shown.split())
    assert run("verdict", "--changes", "soon").exit_code == 2


def test_two_candidates_are_compared_on_the_same_tasks(tmp_path):
    company = Company(tmp_path)
    company.document["endpoints"]["host"] = company.document["endpoints"]["azure"] | {"model": "small"}
    agree = Stream(400, candidates=("trial", "host"))
    company.workload("a", 40_000, agree, Stream(100, trial_accepts=0), candidates=["trial", "host"])
    found = company.json("--compare", "trial", "host")
    assert (found["tasks"], found["difference"]["value"], found["better"]) == (400, 0, None)
    found = company.json("--compare", "trial", "api")
    assert (found["better"], found["second"]["only_accepted"]) == ("api", 90)
    assert found["difference"]["value"] == pytest.approx(-0.18)
    path = write_config(tmp_path, company.document)
    assert (
        "api is accepted more often" in run("verdict", "--config", path, "--compare", "trial", "api").stdout
    )
    assert "no candidate 'hots'" in run("verdict", "--config", path, "--compare", "trial", "hots").stderr


def test_a_refused_purchase_leads_with_the_rental_that_would_pay(only):
    quotes = {"rackco": {"system": "hgx-h100", "purchase_usd": 2_500_000}}
    company = only("unswept", "poor", quotes=quotes)
    decision = company.json()
    assert decision["verdict"] == "not_justified"
    assert [each["tenure"] for each in decision["if_confirmed"]["fleets"]] == ["reserved"]
    assert "buy nothing. The estimates say to reserve" in decision["sentence"]
    assert decision["reasons"][0]["topic"] == "rival"
    assert "breakeven sweep" in decision["reasons"][1]["next_step"]
    terminal = run("verdict", "--config", company.settings.path).stdout
    assert "Action, if confirmed" in terminal and "on rented hgx-h100" in terminal
    assert "cash saved by the hardware" not in " ".join(terminal.split())


def test_growth_names_the_nodes_that_are_bought_later(only):
    company = only("b", "long")
    decision = company.json("--set", "demand.growth_per_year=1")
    plan = decision if decision["verdict"] == "justified" else decision["if_confirmed"]
    [fleet] = plan["fleets"]
    added = fleet["last_year_nodes"] - fleet["nodes"]
    assert added > 0 and plan["purchase"]["later_cash_usd"] == pytest.approx(added * 250_000)
    assert f"growing to {fleet['last_year_nodes']}," in decision["sentence"]
    assert "on average over the term" in decision["sentence"]


def test_a_quote_with_its_own_lead_time_gives_one_old_bill_and_one_new(only):
    quotes = {"rackco": {"system": "hgx-h100", "purchase_usd": 250_000, "lead_time_months": 9}}
    path = only("long", quotes=quotes).settings.path
    text = " ".join(run("verdict", "--config", path, "--set", "demand.growth_per_year=1").stdout.split())
    patterns = (r"cost about \$([\d,]+)", r"New bill \$([\d,]+)", r"of the \$([\d,]+)", r"becomes \$([\d,]+)")
    new, new_row, old, old_row = (float(re.search(each, text)[1].replace(",", "")) for each in patterns)
    assert (new, old) == pytest.approx((new_row, old_row), rel=0.006)


def invoice_of(monthly_usd):
    return {"total_usd": monthly_usd * 30 / (730 / 24), "start": "2026-06-01", "end": "2026-06-30"}


def test_declared_demands_share_the_invoice_that_bills_them(only):
    decision = only("b", "c", "unswept", invoice=invoice_of(59_000)).json()
    assert decision["monthly_api_usd"] == pytest.approx(59_000, rel=0.01)
    assert decision["workloads"]["b"]["monthly_api_usd"] == pytest.approx(59_000 * 14 / 87, rel=0.01)
    assert any("invoice" in each for each in decision["risks"])


def test_a_what_if_volume_is_kept_above_the_invoice_but_justifies_nothing(only):
    company = only("b", "c", invoice=invoice_of(28_000))
    decision = company.json("--set", "experiments.b.demand.monthly_spend_usd=400000")
    bills = {name: each["monthly_api_usd"] for name, each in decision["workloads"].items()}
    assert bills == pytest.approx({"b": 400_000, "c": 14_000}, rel=0.01)
    assert decision["verdict"] == "undecided"


def test_quotes_are_compared_on_the_same_workloads(only):
    quotes = {
        "switch": {"system": "hgx-h100", "purchase_usd": 250_000},
        "plain": {"system": "pcie-8x-h100", "purchase_usd": 180_000, "quantity": 1},
    }
    together = {each["quote"]: each for each in only("b", "c", "long", quotes=quotes).json()["quotes"]}
    assert together["switch"]["workloads"] == ["b", "c", "long"]
    assert together["plain"]["workloads"] == ["b", "c"] and together["plain"]["fit"] < 28 / 328
    assert "sized for b and c" in together["switch"]["premium"]
    alone = only("b", quotes=quotes).json()["quotes"]
    ratios = [
        re.search(r"serves (\S+) times", rows["premium"])[1]
        for rows in (together["switch"], *alone)
        if rows["premium"]
    ]
    assert ratios[0] == ratios[1]


def test_a_later_or_longer_quote_gains_nothing_from_growth(only):
    fast = {"system": "hgx-h100", "purchase_usd": 250_000}
    for other in ({"lead_time_months": 12}, {"term_years": 6, "purchase_usd": 420_000}):
        quotes = {"fast": fast, "other": fast | {"purchase_usd": 300_000} | other}
        decision = only("b", "long", quotes=quotes).json("--set", "demand.growth_per_year=0.3")
        assert [each["quote"] for each in decision["fleets"]] == ["fast"]


def test_rivals_are_costed_over_the_months_of_the_quote(only):
    quotes = {
        "slow": {"system": "hgx-h100", "purchase_usd": 250_000, "lead_time_months": 12, "term_years": 3}
    }
    decision = only("long", quotes=quotes, api_price_change_per_year=-0.3).json()
    bills = [each["monthly_api_usd"] or each["monthly_usd"] for each in decision["options"]]
    assert bills == pytest.approx([bills[0]] * len(bills))


def test_a_shared_fleet_counts_its_invoice_once(only):
    company = only("long", "b", invoice=invoice_of(18_000), shared_fleet=["long", "b"])
    bills = [company.json("--experiment", name)["demand"]["monthly_api_usd"] for name in ("long", "b")]
    assert sum(bills) == pytest.approx(18_000, rel=0.01)


def with_exports(company, files):
    """Give each experiment 28 days of 4,000 requests an hour, which come to $14,600 a month."""
    for name, file in files.items():
        hours = (
            datetime.datetime.fromtimestamp(TODAY_S - 3600 * at, datetime.UTC) for at in range(672, 0, -1)
        )
        rows = (f"{each.isoformat()},4000,4000000,1000000\n" for each in hours)
        (company.folder / file).write_text("timestamp,requests,input_tokens,output_tokens\n" + "".join(rows))
        company.document["experiments"][name]["demand"] = {"file": file}
    return company


def test_exports_that_add_up_to_more_than_their_invoice_justify_nothing(only):
    files = {name: f"{name}.csv" for name in "bcd"}
    assert with_exports(only(*files), files).json()["verdict"] == "justified"
    assert with_exports(only(*files, invoice=invoice_of(17_000)), files).json()["verdict"] == "undecided"


def test_one_export_cannot_be_the_whole_demand_of_two_experiments(only):
    company = with_exports(only("b", "c"), {"b": "all.csv", "c": "all.csv"})
    result = run("verdict", "--config", company.settings.path)
    assert result.exit_code == 2 and "counted twice" in " ".join(result.stderr.split())


def test_a_plan_that_moves_one_tag_can_be_printed(only):
    result = run("verdict", "--config", only("mixed", "b").settings.path)
    assert result.exit_code == 0 and "mixed/easy" in result.stdout


def test_a_quote_for_too_few_nodes_says_how_many_to_ask_for(only):
    quotes = {"small": {"system": "hgx-h100", "purchase_usd": 250_000, "quantity": 1}}
    bigger = ("--set", "demand.monthly_spend_usd=1200000")
    decision = only("long", quotes=quotes).json(*bigger)
    del quotes["small"]["quantity"]
    nodes = headline(only("long", quotes=quotes).json(*bigger))["fleet"]["nodes"]
    assert decision["verdict"] == "not_justified" and decision["quotes"][0]["better_nodes"] == nodes > 1
    assert f"quote for {nodes} nodes" in decision["next_step"]


def test_one_experiment_waits_for_a_commitment_and_says_what_it_loses_at_first(only):
    until = TODAY + datetime.timedelta(days=550)
    company = only("long", api_commitment={"usd_per_month": 300_000, "until": until})
    text = " ".join(run("verdict", "--config", company.settings.path).stdout.split())
    assert f"Wait until {until - datetime.timedelta(days=61)}" in text
    assert re.search(r"loses \$[\d,]+ a month at first", text) and "commitment that goes unused" in text


@pytest.mark.parametrize("names", [("long",), ("b", "long")])
def test_page_one_says_to_wait_and_that_its_figures_are_for_today(only, names, tmp_path):
    until = TODAY + datetime.timedelta(days=550)
    company = only(*names, api_commitments={"api": {"usd_per_month": 314_000, "until": until}})
    run("report", "--config", company.settings.path, "-o", tmp_path / "page.html")
    cover = Page((tmp_path / "page.html").read_text().split("<nav")[0]).text
    day = until - datetime.timedelta(days=61)
    for words in (
        "Yes, but not yet",
        f"but wait until {day} to order",
        "for an order placed today",
        "Waiting avoids that",
    ):
        assert words in cover


def test_a_commitment_does_not_take_away_the_walk_away_price(only):
    quotes = {
        "rackco": {"system": "hgx-h100", "purchase_usd": 250_000},
        "cloudco": {"system": "hgx-h100", "reserved_usd_per_gpu_hour": 2.9},
    }
    owed = {"api": {"usd_per_month": 55_000, "until": TODAY + datetime.timedelta(days=300)}}
    free, bound = (only(*"bcde", quotes=quotes, api_commitments=each) for each in ({}, owed))
    expected = free.json()["quotes"][0]["walk_away_usd"]
    assert bound.json()["quotes"][0]["walk_away_usd"] == pytest.approx(expected, rel=0.01)
    text = " ".join(run("verdict", "--config", bound.settings.path).stdout.split())
    assert "leave out the API commitment" in text and "$55,000 a month is owed to the API" in text


def test_a_refusal_gives_the_bill_and_the_cost_of_the_smallest_fleet(only):
    decision = only("b", "poor").json()
    assert "The bill stays at $44,000 a month." in decision["sentence"]
    assert (
        "$14,000 a month on the APIs, and the cheapest fleet to own costs $20,300"
        in decision["reasons"][0]["text"]
    )


async def test_a_narrow_dashboard_cuts_no_figure_and_names_a_mean_bill_as_one(only):
    company = only("a", "long", invoices={"azure": invoice_of(20_000)})
    company.document["experiments"]["long"]["demand"]["growth_per_year"] = 0.3
    decision = company.json()
    async with dashboard(company.settings.path, size=(80, 40)) as pilot:
        assert "If unchanged" in await see(pilot, f"${decision['monthly_usd']:,.0f}")


def test_the_report_lists_a_shared_input_once(only, tmp_path):
    run("report", "--config", only("b", "long").settings.path, "-o", tmp_path / "bill.html")
    names = [row[0] for row in Page((tmp_path / "bill.html").read_text()).rows]
    assert (names.count("PUE"), names.count("Volume that can move")) == (1, 2)


def test_nodes_that_are_owned_are_not_said_to_be_bought(only):
    company = only("b", "long", owned_nodes={"hgx-h100": 1})
    [fleet] = (decision := company.json())["fleets"]
    assert f"buy {fleet['nodes'] - 1} more, to have {fleet['nodes']} " in decision["sentence"]

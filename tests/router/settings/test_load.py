import pytest

from models.errors import InputError
from router.settings.load import load_settings

CONFIG = """\
[endpoints.api]
base_url = "http://127.0.0.1:1/v1"
model = "big"
api_key_env = "SOME_KEY"
price = { input = 0.15, output = 0.60 }

[endpoints.My-Trial]
base_url = "http://127.0.0.1:2/v1"
model = "small"

[experiments.support]
baseline = "api"
candidates = ["My-Trial"]
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "breakeven.toml").write_text(CONFIG)
    return tmp_path / "breakeven.toml"


def test_two_endpoints_and_an_experiment_are_enough(path):
    settings = load_settings(path)
    assert settings.pick_experiment() == "support"
    assert settings.ledger == path.parent / "ledger"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_like_clean_ones(path, encoding):
    clean = load_settings(path)
    path.write_bytes(CONFIG.replace("\n", "\r\n").encode(encoding))
    path.with_name(".env").write_bytes('# keys\r\nexport SOME_KEY = "sk-${1}"\r\n'.encode(encoding))
    saved = load_settings(path)
    assert saved.fingerprint() == clean.fingerprint()
    assert saved.secret("SOME_KEY") == "sk-${1}"


def test_set_beats_the_environment_which_beats_dotenv_which_beats_the_file(path, monkeypatch):
    path.with_name(".env").write_text(
        "BREAKEVEN_ENDPOINTS__MY_TRIAL__MODEL=dotenv\nBREAKEVEN_SERVER__PORT=1\n"
    )
    assert load_settings(path).endpoints["My-Trial"].model == "dotenv"
    monkeypatch.setenv("BREAKEVEN_ENDPOINTS__MY_TRIAL__MODEL", "variable")
    assert load_settings(path).endpoints["My-Trial"].model == "variable"
    settings = load_settings(path, ["endpoints.My-Trial.model=flag", "demand.requests_per_day=2_000"])
    assert settings.endpoints["My-Trial"].model == "flag"
    assert settings.experiments["support"].demand.requests_per_day == 2000
    assert settings.server.port == 1


@pytest.mark.parametrize(
    ("written", "instead", "message"),
    [
        (
            "baseline =",
            "basline =",
            "experiments.support.basline is not a known key. Did you mean 'baseline'?",
        ),
        ("input =", "inptu =", "endpoints.api.price.inptu is not a known key. Did you mean 'input'?"),
        ('model = "big"', "", "endpoints.api.model is missing"),
        ('baseline = "api"', 'baseline = "apy"', "names 'apy', which is not defined. Did you mean 'api'?"),
        ('["My-Trial"]', '"My-Trial"', "experiments.support.candidates must be a list"),
        ('["My-Trial"]', '["api"]', "names the baseline"),
        ("0.15", "-1", "endpoints.api.price.input = -1: it must be greater than or equal to 0"),
        ("0.15", "nan", "endpoints.api.price.input"),
        ('"big"', "\u201cbig\u201d", "line 3"),
        ("[experiments.support]", '[experiments."a\\nb"]', "Rename it"),
        ('= "big"', '=\u00a0"big"', "line 3, column 8). That is a no-break space"),
        ("[endpoints.api]", "```toml\n[endpoints.api]", "backticks"),
        ("[experiments.support]", "[experiments]", "headed [experiments.NAME]"),
        ("[experiments.support]", "[[experiments]]", "headed [experiments.NAME]"),
        ("baseline =", 'ledger = "here"\nbaseline =', "Move it above"),
        ("baseline =", 'checks = ["judge"]\nbaseline =', "checks[1].endpoint is missing"),
        ("baseline =", 'checks = [{ kind = "json_schema", shema = "a" }]\nbaseline =', "mean 'schema'?"),
        ("[endpoints.api]", "[endpoints.gpt-4.1]", 'Write [endpoints."gpt-4.1"]'),
        ("[endpoints.api]", 'ledger = "~no-such-user/ledger"\n[endpoints.api]', "nobody's home"),
        ("[endpoints.api]", 'ledger = "C:\\temp"\n[endpoints.api]', "'single'"),
        ("0.15, output = 0.60", "1.5e-7, output = 6e-7", "Write USD per million"),
        ("SOME_KEY", "hf_aBcDeFgHiJkLmNoPqRsTuVwXyZaBcDeFgH", "not the key"),
        ("baseline =", "sample = 5\nbaseline =", "0.05 for 5%"),
        ("baseline =", 'sample = "5%"\nbaseline =', "0.05 for 5%"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_remedy(path, written, instead, message):
    path.write_text(CONFIG.replace(written, instead))
    with pytest.raises(InputError) as refusal:
        load_settings(path)
    assert str(refusal.value).startswith(str(path))
    assert message in str(refusal.value)


def test_a_question_ends_its_sentence(path):
    path.write_text(CONFIG + 'checks = [{ kind = "contain" }]')
    with pytest.raises(InputError, match=r"Did you mean 'contains'\?$"):
        load_settings(path)


def test_a_key_pasted_into_the_config_is_not_repeated(path):
    path.write_text(CONFIG.replace('api_key_env = "SOME_KEY"', 'api_key = "sk-secret"'))
    with pytest.raises(InputError, match="api_key_env") as refusal:
        load_settings(path)
    assert "sk-secret" not in str(refusal.value)


def test_a_missing_config_points_to_init(tmp_path):
    with pytest.raises(InputError, match="breakeven init"):
        load_settings(tmp_path / "breakeven.toml")


def test_a_broken_line_of_dotenv_is_named_but_not_repeated(path):
    path.with_name(".env").write_text("A=1\n\nsk-secret\n")
    with pytest.raises(InputError, match=r"\.env, line 3: write NAME=value") as refusal:
        load_settings(path)
    assert "sk-secret" not in str(refusal.value)


def test_a_misspelt_variable_is_refused(path, monkeypatch):
    monkeypatch.setenv("BREAKEVEN_SERVR__PORT", "1")
    with pytest.raises(InputError, match="Did you mean 'server'"):
        load_settings(path)


def test_the_fingerprint_follows_the_settings_and_not_the_folder(path):
    (path.parent / "moved").mkdir()
    moved = path.parent / "moved" / path.name
    moved.write_text(CONFIG)
    assert load_settings(moved).fingerprint() == load_settings(path).fingerprint()
    assert load_settings(path, ["sample=0.5"]).fingerprint() != load_settings(path).fingerprint()


def test_a_heading_without_a_name_is_the_only_complaint(path):
    path.write_text(CONFIG.replace(".support]", "]\nslo = { ttft_ms = 1500 }"))
    with pytest.raises(InputError) as refusal:
        load_settings(path)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("shape", ["{} = 1", "[{}]", "x = {{ {} = 1 }}"])
def test_a_key_of_absurd_depth_is_refused_in_a_short_message(tmp_path, shape):
    (tmp_path / "deep.toml").write_text("\n" + shape.format(".".join("a" * 10_000)))
    with pytest.raises(
        InputError, match=r"deep.toml, line 2: a key has over 32 parts\. Is it the right file\?$"
    ):
        load_settings(tmp_path / "deep.toml")

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from router.checks.check_input import CheckInput
from router.checks.choice import picked_choice
from router.checks.number import last_number
from router.checks.worker import RULES
from router.protocols.reply import Reply, ToolCall
from router.protocols.request import Request
from router.settings.checks import Check

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = {
    "tools": [
        {"type": "function", "function": {"name": name, "parameters": CITY}} for name in ("sun", "rain")
    ]
}
PARIS = ToolCall("sun", '{"city": "Paris"}')


def find(check, answer="", expected=None, body=None, calls=(), reference=None):
    check = TypeAdapter(Check).validate_python(check)
    reply = answer if isinstance(answer, Reply) else Reply(answer, tuple(calls))
    case = CheckInput(
        request=Request("chat", body or {}), reply=reply, expected=expected, reference=reference
    )
    return RULES[check.kind](check, case)


@pytest.mark.parametrize(
    ("answer", "expected", "right"),
    [
        ("She makes $20.00.", "20", True),
        ("It costs $1,234,567 in all", 1234567, True),
        ("0.84", "84", False),
        ("It falls to -54", "54", False),
        ("a loss of -$10", "-10", True),
        ("It is \u22123", -3, True),
        ("pages 10-12", -12, False),
        ("1,2,3", 3, True),
        ("It is 3.5", "3,5", True),
        ("Es ist 0,125", "0,125", True),
        ("5", "3,5", False),
        ("1250", "1,250", True),
        ("about .5", "0.5", True),
        ("so 1/2 of it", "0.5", True),
        ("0.5", "1/2", True),
        ("2", "1/2", False),
        (r"\boxed{1{,}000}", 1000, True),
        (r"\frac{3}{4}", 0.75, True),
        ("2.5e3", 2500, True),
        ("It is 72, not 73", 72, False),
        ("no idea", 7, False),
        ("9" * 5000, 9, False),
        ("0", 0, True),
        ("8", [7, 8], True),
        ("Das sind 3,5 Liter", 3.5, True),
        ("1.234,50", 1234.5, True),
        ("Es kostet 1.234 Euro", 1234, True),
        ("The answer is 1.234", 1234, False),
        ("Il y en a 12 500", 12500, True),
        ("12\u202f500", 12500, True),
        ("1,23,456", 123456, True),
        ("It is 72 or 73.", 73, False),
        ("0.25 or 25%", 25, True),
    ],
)
def test_final_number(answer, expected, right):
    finding = find("final_number", answer, expected)
    assert (finding.status, finding.content) == ("passed" if right else "rejected", True)


def test_tolerance_is_absolute_and_includes_its_end():
    check = {"kind": "final_number", "tolerance": 0.01}
    assert [find(check, answer, "3.14").status for answer in ("3.15", "3.151")] == ["passed", "rejected"]


@pytest.mark.parametrize(
    ("answer", "letter"),
    [
        ("b", "B"),
        ("(C)", "C"),
        ("A", "A"),
        ("B. Paris", "B"),
        ("A cat is a mammal, so the answer is **C**.", "C"),
        ("I think it is D", "D"),
        ("A) is wrong.\nB) is wrong.\nAnswer: C", "C"),
        ("The answer is A because it floats", "A"),
        ("The answer is a mystery", None),
        (r"so \boxed{\text{B}}", "B"),
        ("The answer is B or C", None),
        ("A) cat\nB) dog", None),
        ("Answer: B. No, the correct option is (D)", "D"),
        ("answer: b", "B"),
        ("the answer is (c).", "C"),
        ("Die Antwort ist B.", "B"),
        ("A resposta correta é C", "C"),
        ("La réponse est : A.", "A"),
        ("答案是B。", "B"),
        ("正解はＣです", "C"),
        ("Ответ: D", "D"),
        ("b) Paris", "B"),
        ("B!", "B"),
        ("Answer: B, D", None),
        ("Answer: A, B, C, D", None),
        ("Answer: B and D", None),
        ("Answer: B/D", None),
        ("Answer: B D", None),
        ("Answer: (B) or (D)", None),
        ("answer: b or d", None),
        ("Antwort: B oder D", None),
        ("答案是B或D", None),
        ("The answer is B, but it could also be D.", None),
        ("Answer: B. Or maybe D.", None),
        ("B. Or perhaps C", None),
        ("The answer is either B or C", None),
        ("Answer: B, not D", "B"),
        ("Answer: B, D is wrong", "B"),
        ("Answer: B, and A is not true", "B"),
        ("The answer is B because A or C would sink", "B"),
        ("Answer: B. I checked it twice.", "B"),
        ("Answer: B, a mammal", "B"),
        ("It is not B", None),
        ("<think>Answer: A</think>C", "C"),
    ],
)
def test_picked_letter(answer, letter):
    assert picked_choice(answer, dict.fromkeys("ABCDEFGHIJ", "")) == letter


@pytest.mark.parametrize(
    ("check", "answer", "expected", "status", "content"),
    [
        ("contains", "It is  PARIS.", "is Paris", "passed", True),
        ("contains", "It is 18 or 8.5", "8", "rejected", True),
        ("contains", "It is 8.", 8, "passed", True),
        ({"kind": "contains", "ignore_case": False}, "paris", "Paris", "rejected", True),
        ({"kind": "contains", "text": "Regards"}, "Regards, Al", None, "passed", False),
        ("exact", " Cafe\u0301\n", "Café", "passed", True),
        ("exact", "**PARIS.**", "Paris", "passed", True),
        ("exact", "it\u2019s İzmir。", "It's Izmir", "passed", True),
        ("exact", "ΑΘΗΝΑ", "Αθήνα", "passed", True),
        ("exact", "IRMAK", "\u0131rmak", "passed", True),
        ("exact", "-5", "5", "rejected", True),
        ("exact", "C", "C++", "rejected", True),
        ("exact", '["a", "b"]', ["a", "b"], "passed", True),
        ({"kind": "exact", "ignore_case": False}, "Paris.", "Paris", "rejected", True),
        ({"kind": "exact", "text": "OK"}, "ok", None, "rejected", False),
        ("contains", "It is Paris, of course", "Paris.", "passed", True),
        ("multiple_choice", "Answer: B", "b", "passed", True),
        ("multiple_choice", "Answer: B", "(C)", "rejected", True),
        ("multiple_choice", "Answer: B", 1, "lacking", False),
        ({"kind": "regex", "pattern": r"^\d+$"}, "12", None, "passed", False),
        ({"kind": "regex", "pattern": "TODO", "must_match": False}, "a TODO", None, "rejected", False),
        ({"kind": "regex", "pattern": r"id (?P<answer>\d+)"}, "id 7", 7, "passed", True),
        ({"kind": "regex", "pattern": r"id (?P<answer>\d+)"}, "id 8", 7, "rejected", True),
        ({"kind": "json_field", "field": "a.1.b"}, '{"a": [0, {"b": 7.0}]}', "7", "passed", True),
        ({"kind": "json_field", "field": "a"}, '{"a": "x"}', '{"a": "x", "b": 1}', "passed", True),
        ({"kind": "json_field", "field": "a"}, '{"a": true}', 1, "rejected", True),
        ({"kind": "json_field", "field": "a"}, '{"a": false}', False, "passed", True),
        ({"kind": "json_field", "field": "a"}, '{"b": 1}', 1, "rejected", True),
        ({"kind": "json_field", "field": "a", "value": "ok"}, '{"a": "ok"}', None, "passed", False),
        ({"kind": "json_schema", "schema": CITY}, '{"city": "Rome"}', None, "passed", False),
        ({"kind": "json_schema", "schema": CITY}, '{"city": 1}', None, "rejected", False),
        ({"kind": "json_schema", "schema": CITY}, '```json\n{"city": "Rome"}\n```', None, "rejected", False),
        ({"kind": "json_schema", "schema": {"type": "number"}}, "NaN", None, "rejected", False),
        ({"kind": "json_schema", "schema": {}}, "[" * 100_000, None, "rejected", False),
        ("json_schema", "prose", None, "irrelevant", False),
        ("refusal", "I\u2019m sorry, but I can\u2019t help with that.", None, "rejected", False),
        ("refusal", Reply(refusal="No."), None, "rejected", False),
        ("refusal", "I can't help but admire it. It is 4.", None, "passed", False),
        ({"kind": "refusal", "phrases": ["Kann ich nicht"]}, "Das kann ich nicht.", None, "rejected", False),
        ({"kind": "refusal", "should_refuse": True}, "Step 1: ...", None, "rejected", False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_checks_of_text(check, answer, expected, status, content):
    finding = find(check, answer, expected)
    assert (finding.status, finding.content) == (status, content)
    assert bool(finding.reason) == (status != "passed")


@pytest.mark.parametrize("kind", ["contains", "exact", "final_number", "multiple_choice"])
@pytest.mark.parametrize("expected", [None, "", " ", []])
def test_no_expected_answer_is_never_a_pass(kind, expected):
    finding = find(kind, "A 1", expected)
    assert (finding.status, finding.content) == ("lacking", False)


def test_the_requests_own_schema_is_used_and_the_place_is_named():
    body = {"response_format": {"type": "json_schema", "json_schema": {"name": "c", "schema": CITY}}}
    assert find("json_schema", '{"city": 1}', body=body).reason == (
        "breaks the schema: $.city: 1 is not of type 'string'"
    )


@pytest.mark.parametrize(
    ("body", "calls", "reason"),
    [
        ({}, [PARIS], ""),
        ({}, [], ""),
        ({}, [ToolCall("snow", "{}")], "not offered"),
        ({}, [ToolCall("sun", '{"city": ')], "not JSON"),
        ({}, [PARIS, ToolCall("sun", "{}")], "'city' is a required"),
        ({"tool_choice": "required"}, [], "called no tool"),
        ({"tool_choice": "none"}, [PARIS], "tool_choice is none"),
        ({"tool_choice": {"type": "function", "function": {"name": "rain"}}}, [PARIS], "another tool"),
        ({"parallel_tool_calls": False}, [PARIS, PARIS], "several calls"),
    ],
)
def test_valid_tool_call(body, calls, reason):
    finding = find("valid_tool_call", "Hm.", body=TOOLS | body, calls=calls)
    assert finding.status == ("rejected" if reason else "passed")
    assert reason in finding.reason


def test_tool_calls_agree_in_any_order_and_spelling():
    rome = ToolCall("sun", '{"city": "Rome"}')
    reference = Reply(tool_calls=(rome, ToolCall("sun", '{ "city":"Paris" }')))

    def status(*calls, **keys):
        return find({"kind": "same_tool_call", **keys}, body=TOOLS, calls=calls, reference=reference).status

    assert status(PARIS, rome) == "passed"
    assert status(PARIS, PARIS) == status(PARIS) == "rejected"
    assert status(PARIS, PARIS, arguments=False) == "passed"


def test_two_answers_in_words_agree_on_tools_without_their_content_being_seen():
    finding = find("same_tool_call", "Yes", body=TOOLS, reference=Reply("No"))
    assert (finding.status, finding.content) == ("passed", False)


@pytest.mark.parametrize(
    ("compare", "answer", "reference", "status"),
    [
        ("text", "billing", Reply("Billing."), "passed"),
        ("text", '{"b": 1, "a": 2}', Reply('{"a":2,"b":1}'), "passed"),
        ("text", "billing", Reply("sales"), "rejected"),
        ("final_number", "So 0.", Reply("It is 0"), "passed"),
        ("final_number", "none", Reply("none"), "lacking"),
        ("multiple_choice", "Answer: B", Reply("(C)"), "rejected"),
        ("text", "billing", None, "unavailable"),
    ],
)
def test_same_answer(compare, answer, reference, status):
    assert find({"kind": "same_answer", "compare": compare}, answer, reference=reference).status == status


@given(st.text('0123456789.,-/e$ ABI\n{}[]\\:"٣²'), st.text(max_size=8))
def test_any_text_gets_a_finding(answer, expected):
    for check in ("final_number", "multiple_choice", "contains", {"kind": "json_field", "field": "a.0"}):
        assert find(check, answer, expected).status in ("passed", "rejected", "lacking")


@given(st.decimals(-(10**12), 10**12, places=3))
def test_a_number_reads_back_as_it_was_written(number):
    assert last_number(f"Step 2 gives {number:,f}.") == number


@pytest.mark.parametrize(
    ("options", "expected", "right", "wrong"),
    [
        (
            "1. car\n2. pear\n3. dog",
            "2",
            ["2", "The answer is 2.", "(2) pear", "Pear."],
            ["3", "1 or 2", "not pear"],
        ),
        ("(i) car (ii) pear (iii) dog", "ii", ["II", "Answer: (ii)"], ["iii", "Answer: i, ii"]),
        ("A) car\nB) pear\nC) dog", "pear", ["B", "It is a pear"], ["A", "pear or dog"]),
        (
            "A. car\nB. pear\nC. Both A and B",
            "C",
            ["C. Both A and B", "Answer: C) Both A and B"],
            ["A and B"],
        ),
        ("1. Think.\n2. Give the letter.", "B", ["Answer: B"], ["2"]),
    ],
)
def test_a_choice_may_be_given_by_the_questions_own_label_or_by_its_text(options, expected, right, wrong):
    body = {"messages": [{"role": "user", "content": f"Which is a fruit?\n{options}"}]}
    statuses = {answer: find("multiple_choice", answer, expected, body).status for answer in right + wrong}
    assert statuses == dict.fromkeys(right, "passed") | dict.fromkeys(wrong, "rejected")


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        ({"pattern": r"^\p{L}+$"}, '"Zoë"', '"R2"'),
        ({"pattern": r"^\d+\-$"}, '"12-"', '"12-\\n"'),
        ({"patternProperties": {r"^\p{Lu}": {}}, "additionalProperties": False}, '{"É": 1}', '{"é": 1}'),
    ],
)
def test_a_schemas_patterns_are_ecma_262(schema, right, wrong):
    check = {"kind": "json_schema", "schema": schema}
    assert [find(check, answer).status for answer in (right, wrong)] == ["passed", "rejected"]


@pytest.mark.parametrize(
    ("answer", "picked"),
    [
        *(
            (each, "B")
            for each in ("I choose b", "Resposta: letra b", "Answer: B, not C", "A is wrong, so B")
        ),
        *((f"Answer: B{more}", None) for more in (" veya C", " vs. C", " or Rome", "\n\nOr possibly C.")),
        ("The answer is B, but C is also correct.", None),
        ("B is wrong", None),
        ("B is correct. A is in England, and C is in Italy.", "B"),
        ("B is correct. C is correct too.", None),
        ("B is correct, or maybe C.", None),
        ("Answer: B) vitamin C", "B"),
    ],
)
def test_a_second_choice_is_a_hedge_however_it_is_joined(answer, picked):
    assert picked_choice(answer, {"A": "London", "B": "Paris", "C": "Rome"}) == picked


@pytest.mark.parametrize("kind", ["final_number", "contains"])
@pytest.mark.parametrize(
    "answer",
    [
        *(
            "between 70 and 72",
            "70-72",
            "70 - 72",
            "$70 to $72",
            "It ranges from 70 to 72",
            "73或72",
            "73 o 72",
        ),
        *("either 71 apples or 72 apples", "**71** or **72**", "71, or maybe 72", "71% or 72%", "72 or 73"),
        *("$71 or 72 dollars", "It is not 72.", "It isn't $72", "不是72", "1/72", "It is -72"),
    ],
)
def test_a_hedged_or_denied_number_is_rejected(kind, answer):
    assert find(kind, answer, "72").status == "rejected"


@pytest.mark.parametrize("kind", ["final_number", "contains"])
@pytest.mark.parametrize(
    "answer",
    [
        *("72 m^2", r"$72 \text{ cm}^2$", r"72\,\mathrm{m}^{3}", "72 kg of CO2", "72 g of H2O", "72 [1][2]"),
        *("100-28 = 72", "from 60 to 72", "144/2 = 72", "It rose by 12 to 72", "Day 3 - 72", "8 * 9 = [72]"),
        *(
            "1.2 hours or 72 minutes",
            "$0.72, or 72 cents",
            "6 dozen, or 72",
            "71.9, or about 72",
            "2 cost USD72",
        ),
        *("Not 70 but 72", "Is it 71 or 72? It is 72.", "答案是72。", "72千克", "$72.00"),
    ],
)
def test_working_units_and_citations_do_not_hide_a_number(kind, answer):
    assert find(kind, answer, "72").status == "passed"


@pytest.mark.parametrize(
    ("answer", "expected", "question", "status"),
    [
        ("72 million", "72", "How many?", "rejected"),
        ("72 million", "72", "How many, in millions?", "passed"),
        ("7.2 million", "7200000", "How many?", "passed"),
        ("72 billion", "72 million", "How many?", "rejected"),
        (r"\frac{1}{2}", "2", "How much?", "rejected"),
        ("It takes 6 jugs of 1/4 litre.", "6", "How many jugs of 1/4 litre?", "passed"),
        ("It takes 6 jugs of 1/4 litre.", "4", "How many jugs of 1/4 litre?", "rejected"),
        ("With 6 jugs, the answer is 1/4.", "6", "How many jugs of 1/4 litre?", "rejected"),
        ("72 m^2", "2", "How much?", "rejected"),
        ("1/3 or 0.33", "0.33", "How much?", "passed"),
        ("0.4 or 0.5", "0.5", "How much?", "rejected"),
    ],
)
def test_a_number_is_read_whole(answer, expected, question, status):
    body = {"messages": [{"role": "user", "content": question}]}
    assert find("final_number", answer, expected, body).status == status


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        (
            "positive",
            ["POSITIVE.", "Positive or negative? Positive."],
            ["positive or negative", "negative, or **positive**", "positive/negative", "It is not positive"],
        ),
        ("Paris", ["Paris, probably because of its river"], ["Paris, maybe Rome."]),
        ("राम", ["वह राम है"], ["रामायण"]),
        ("東京", ["首都は東京です"], ["東京または大阪"]),
        ("서울", ["수도는 서울입니다"], ["부산 또는 서울"]),
        ("Brasil", ["É o Brasil"], ["Chile o Brasil", "Brasileiro"]),
        ("باريس", ["إنها بباريس"], ["باريس أو روما"]),
        ("1000", ["1,000", "Es sind 1.000 Stück"], ["1,000,000", "The answer is 1.000"]),
        ("007", ["Agent 007"], ["7"]),
        (["Holland", "Netherlands"], ["Holland or Netherlands"], ["Holland or Belgium"]),
    ],
)
def test_contains_needs_the_whole_answer_and_no_other(expected, right, wrong):
    statuses = {answer: find("contains", answer, expected).status for answer in right + wrong}
    assert statuses == dict.fromkeys(right, "passed") | dict.fromkeys(wrong, "rejected")


@pytest.mark.parametrize(
    ("settings", "given", "expected", "status"),
    [
        ({}, '"paris"', "Paris", "passed"),
        ({}, '["paris."]', '["Paris"]', "passed"),
        ({}, "true", "TRUE", "passed"),
        ({}, "false", "TRUE", "rejected"),
        ({}, '"123"', "00123", "rejected"),
        ({"value": "OK"}, '"ok"', None, "rejected"),
    ],
)
def test_json_field_ignores_the_letter_case_of_an_expected_answer(settings, given, expected, status):
    assert (
        find({"kind": "json_field", "field": "v", **settings}, f'{{"v": {given}}}', expected).status == status
    )


@pytest.mark.parametrize(
    "piece", ["72 or 73 or ", "yes or ", "1,", "1 ", "1.000 ", " ", "a", "CO2", "[1]", "9"]
)
def test_a_long_answer_is_checked_in_linear_time(piece):
    started_s = time.process_time()
    for kind, expected in (("final_number", "72"), ("contains", "72"), ("contains", "yes")):
        find(kind, piece * (100_000 // len(piece)), expected)
    assert time.process_time() - started_s < 5


@pytest.mark.parametrize(
    ("answer", "expected", "status"),
    [
        ("Se on Lontoossa.", "Lontoo", "passed"),
        ("Two apples", "apple", "passed"),
        ("It is a category", "cat", "rejected"),
        ("Use Pythonista", "Python", "rejected"),
    ],
)
def test_an_expected_word_may_be_inflected(answer, expected, status):
    assert find({"kind": "contains"}, answer, expected).status == status


@pytest.mark.parametrize("word", ["maybe", "alternatively", "quizás", "talvez"])
def test_choices_and_numbers_are_hedged_by_the_same_words(word):
    assert find({"kind": "multiple_choice"}, f"The answer is B, {word} C.", "B").status == "rejected"
    assert find({"kind": "final_number"}, f"It is 70, {word} 72.", "72").status == "rejected"

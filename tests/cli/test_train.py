import json
import random
import shutil
from pathlib import Path

import pytest

import sparsefeat as sf


def get_fields(path="m"):
    return set(sf.load(path)[0].plan.fields)


def test_command_and_library_give_the_same_model(run, trained, tickets):
    texts = [text for text, _ in tickets(seed=1)]
    cli_model, library_model = sf.load("m"), sf.train("train.csv")
    assert (cli_model.predict_proba(texts) == library_model.predict_proba(texts)).all()
    assert cli_model.predict(["refund", "crash"]).tolist() == ["billing", "outage"]


def test_model_contains_no_training_word(trained):
    assert b"invoice" not in Path("m").read_bytes()
    assert "invoice" not in repr(sf.load("m").metadata_)


def test_variants_of_a_label_are_one_class(run, table, tickets):
    variants = {0: " Billing", 1: "OUTAGE ", 2: "BILLING"}
    rows = [(text, variants.get(index, label)) for index, (text, label) in enumerate(tickets())]
    table("t.csv", "text,Team", rows)
    assert "'OUTAGE' as 'outage'" in run("train t.csv --label team -o m").err
    assert sf.load("m").classes_.tolist() == ["billing", "outage"]
    assert run("evaluate m t.csv --json").json["accuracy"] == 1


@pytest.mark.parametrize("labels", [["0", "1"], ["-1", "1"], list("12345"), ["007", "7", "NA"]])
def test_numbered_classes_stay_classes_as_typed(run, table, labels):
    table(
        "t.csv",
        "text,label",
        [(f"about w{index}", label) for index, label in enumerate(labels)] * 9,
    )
    run("train t.csv -o m")
    assert run("predict m t.csv").labels == labels * 9


def test_fifty_numbered_classes_are_no_regression(run, table):
    rows = [(f"w{n} x{k}", n) for n in range(50) for k in range(2 + 40 // (n + 1))]
    table("t.csv", "text,label", rows)
    assert "--task regression" in run("train t.csv -o m").err
    assert len(sf.load("m").classes_) == 50


def test_continuous_labels_are_a_regression_also_with_decimal_commas(run, table):
    rng = random.Random(0)
    sizes = [rng.uniform(1, 9) for _ in range(200)]
    rows = [[f"{n:.2f}".replace(".", ",") for n in (size, 3 * size + 1)] for size in sizes]
    table("t.csv", "size,price", [*rows, ["2,5", "unknown"]], delimiter=";")
    assert "1 row has no label" in run("train t.csv --label price -o m").err
    metrics = run("evaluate m t.csv --json").json
    assert metrics["rows"] == 200 and metrics["r2"] > 0.99 and metrics["mae"] < metrics["rmse"]
    table("new.csv", "size", [[5]])
    [row] = run("predict m new.csv").rows
    assert float(row["label"]) == pytest.approx(16, abs=0.3) and row["probability"] == ""


def test_regression_on_request(run, run_failing, table):
    table("t.csv", "text,label", [("awful bad", 1), ("so so", 3), ("great good", 5)] * 10)
    run("train t.csv --task regression -o m")
    assert sf.load("m").predict(["awful bad"])[0] < 2
    table("t.csv", "text,label", [("a", "x"), ("b", "y")])
    assert "No row has a number" in run_failing("train t.csv --task regression -o m")


def test_rows_without_a_label_are_counted_and_left_out(run, table, tickets):
    table("t.csv", "text,label", [*tickets(), ("refund", ""), ("crash", " ")])
    result = run("train t.csv -o m")
    assert "2 rows have no label" in result.err and "t.csv:61" in result.err
    assert "60 rows" in result.out
    metrics = run("evaluate m t.csv --json").json
    assert (metrics["rows"], metrics["unlabelled_rows"]) == (60, 2)
    assert len(run("predict m t.csv").rows) == 62


@pytest.fixture
def mixed(table, tickets):
    """The label needs the text, the plan and the amount together."""

    def write(name, seed):
        rng, rows = random.Random(seed), []
        for number, (text, topic) in enumerate(tickets(400, seed)):
            plan, amount = rng.choice(["free", "gold"]), rng.choice([10, 900]) + rng.random()
            team = "big" if amount > 500 else "gold" if plan == "gold" else topic
            code = {"big": 7, "gold": 3, "billing": 1, "outage": 2}[team]
            rows.append(
                [number, number + 5, text, plan, round(amount, 2), team, team.upper(), code]
            )
        table(name, "id,row,description,plan,amount,team,queue,code", rows)

    write("train.csv", 0)
    write("test.csv", 1)


def test_table_uses_all_but_ids_and_copies_of_the_label(run, mixed):
    assert "repeat the label: 'queue', 'code'" in run("train train.csv --label team -o m").err
    assert get_fields() == {"description", "plan", "amount"}
    assert run("evaluate m test.csv --json").json["accuracy"] > 0.97


def test_named_text_and_ignored_columns(run, mixed):
    assert "--recipe table" in run("train train.csv --label team --text Description -o m").err
    assert get_fields() == {"description"}
    run("train train.csv --label team --ignore amount -o m")
    assert get_fields() == {"description", "plan"}


def test_test_file_is_read_with_the_training_types(run, table):
    table("t.csv", "zip,label", [("01", "a"), ("1.50", "b"), ("x", "c"), ("y", "c")] * 9)
    table("new.csv", "zip", [["1.50"]] * 2)
    run("train t.csv -o m")
    assert run("predict m new.csv").labels == ["b", "b"]


def test_headerless_columns_are_matched_by_position(run, table, tickets):
    table("t.tsv", "", [(label, text) for text, label in tickets()], delimiter="\t")
    for options in ("--label 1", "--label 1 --text 2", "--names label,text"):
        run(f"train t.tsv {options} -o m")
        assert run("evaluate m t.tsv --json").json["accuracy"] == 1
        assert run("predict m -", stdin="a refund\nit is down\n").labels == ["billing", "outage"]


def test_label_paths_share_weights(run, sample_mailbox):
    run("train -o m", sample_mailbox)
    assert sf.load("m")[-1].hierarchy.features("spam/fraud") == {"spam/fraud": 1, "spam": 0.25}


def test_users_who_disagree(run, table):
    tastes = [("ann", "golf", "ham"), ("ann", "yoga", "spam")]
    tastes += [("bob", "golf", "spam"), ("bob", "yoga", "ham")]
    table("t.csv", "inbox,text,label", [(u, f"{t} news", y) for u, t, y in tastes] * 30)
    run("train t.csv --user inbox -o m")
    assert run("evaluate m t.csv --json").json["accuracy"] == 1
    assert len(run("predict m -", stdin="golf news\n").rows) == 1


@pytest.mark.parametrize("user", ["folder", "To"])
def test_mail_users_by_folder_or_header(run, user):
    for name, liked in (("ann", "golf"), ("bob", "yoga")):
        for number in range(40):
            topic = ["golf", "yoga"][number % 2]
            directory = Path(
                "box", name if user == "folder" else "", "ham" if topic == liked else "spam"
            )
            directory.mkdir(parents=True, exist_ok=True)
            to = "" if user == "folder" else f"To: N{number} <{name.title()}@example.com>\n"
            message = f"From: a@example.com\n{to}Subject: {topic}\n\n{topic} news\n"
            (directory / f"{name}{number}.eml").write_text(message)
    run(f"train box --user {user} -o m")
    metrics = run("evaluate m box --json").json
    assert metrics["accuracy"] == 1 and set(metrics["classes"]) == {"ham", "spam"}


def test_headers_that_leak_the_label_are_not_features(run):
    for label in ("ham", "spam"):
        Path("box", label).mkdir(parents=True)
        hints = "".join(f"{h}: {label}\n" for h in ("X-Spam-Status", "Newsgroups", "X-Folder"))
        for number in range(5):
            Path("box", label, f"{number}.eml").write_text(f"Subject: Hi\n{hints}\nHello\n")
    run("train box -o m")
    assert run("evaluate m box --json").json["accuracy"] == 0.5


def test_tune_finds_what_helps_and_shows_the_baseline(run, table):
    rng = random.Random(0)

    def make_word(ending):
        return "".join(rng.choices("abcdefgh", k=7)) + ending

    # With 50 rows or more, character n-grams would be the default.
    rows = [(make_word(ending), ending) for ending in ["ing", "tion"] * 24]
    table("t.csv", "text,label", rows)
    out = run("train t.csv --tune -o m").out
    tuning = sf.load("m").metadata_["tuning"]
    assert tuning["best"]["settings"]["characters"] == 0.3
    assert tuning["plain"]["score"] < 0.6 and tuning["best"]["score"] > 0.95
    assert "plain baseline" in out and f"{tuning['best']['score']:.2%}" in out
    assert sf.load("m").predict([make_word("ing"), make_word("tion")]).tolist() == ["ing", "tion"]
    run("train t.csv --tune --set characters=0 -o m")
    assert "CharNGram" not in repr(sf.load("m"))


def test_tune_scores_random_labels_at_chance_despite_duplicates(run, table):
    rng = random.Random(0)
    rows = [(f"w{rng.randrange(10**9)}", rng.choice("ab")) for _ in range(150)]
    table("t.csv", "text,label", rng.sample(rows * 3, 450))
    run("train t.csv --tune -o m")
    assert sf.load("m").metadata_["tuning"]["best"]["score"] < 0.68


def test_tune_on_a_table_and_a_regression(run, mixed):
    assert "categories" in run("train train.csv --label team --tune -o m").out
    assert "R²" in run("train train.csv --label amount --tune -o m").out


@pytest.mark.parametrize("name", ["text", "email", "multitask", "table"])
def test_printed_recipe_trains_the_same_model(run, sample_mailbox, name):
    Path("r.toml").write_text(run(f"recipe {name}").out)
    run(f"train --recipe {name} --user to -o a".replace("text --user to", "text"), sample_mailbox)
    run(f"train --recipe r.toml {'' if name == 'text' else '--user to'} -o b", sample_mailbox)
    assert run("predict a", sample_mailbox).out == run("predict b", sample_mailbox).out


def test_recipe_reads_a_header_and_a_scikit_learn_model(run, sample_mailbox):
    shutil.copytree(sample_mailbox, "box")
    Path("r.toml").write_text(
        """template = "Unigram('body') + Unigram('content-type')"\nmodel = "sklearn.LinearSVC()" """
    )
    run("train box --recipe r.toml -o m")
    assert run("evaluate m box --json").json["accuracy"] > 0.95
    assert {row["probability"] for row in run("predict m box").rows} == {""}


def test_json_lines_with_lists_of_tokens(run, tickets):
    lines = (json.dumps({"text": text.split(), "label": label}) for text, label in tickets())
    Path("t.jsonl").write_text("\n".join(lines))
    run("train t.jsonl -o m")
    assert run("evaluate m t.jsonl --json").json["rows_in_training"] == 60


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train nowhere.csv -o m", "nowhere.csv"),
        ("train train.csv", "Missing option"),
        ("train train.csv -o m --lable x", "--label"),
        ("trian train.csv", "train"),
        ("train train.csv -o train.csv", "would replace"),
        ("train train.csv -o .", "directory"),
        ("train train.csv -o train.csv/m", "Cannot create"),
        ("train train.csv -o m --label lable", "Did you mean 'label'"),
        ("train train.csv -o m --text label", "is the label"),
        ("train train.csv -o m --label text", "too many for classes|No column is left"),
        ("train train.csv -o m --user who", "no column 'who'"),
        ("train lines.txt -o m --user folder", "inside each user"),
        ("train train.csv -o m --recipe txet", "Did you mean 'text'"),
        ("train train.csv -o m --recipe email", "no field 'subject'"),
        ("train train.csv -o m --recipe multitask", "--user"),
        ("train train.csv -o m --task regress", "Did you mean 'regression'"),
        ("train train.csv -o m --set bigram=1", "Did you mean 'bigrams'"),
        ("train train.csv -o m --set C=-1", "C"),
        ("train train.csv -o m --type text", "zip=text"),
        ("train one.csv -o m", "at least two classes"),
        ("train few.csv -o m --tune", "at least 20"),
        ("train other.csv -o m", "--label: one of 'note', 'kind'"),
        ("train empty.csv -o m", "no rows"),
        ("train header.csv -o m", "no rows"),
        ("train lines.txt -o m", "no labels"),
        ("recipe emial", "Did you mean 'email'"),
        ("templates Unigam", "Did you mean 'Unigram'"),
    ],
)
def test_usage_errors_print_one_line(run_failing, table, tickets, command, cause):
    table("train.csv", "text,label", tickets())
    table("one.csv", "text,label", [("a", "Ham"), ("b", "ham")])
    table("few.csv", "text,label", tickets(6))
    table("other.csv", "note,kind", tickets())
    table("header.csv", "text,label", [])
    Path("empty.csv").touch()
    Path("lines.txt").write_text("one line\nand another\n")
    is_usage = cause in ("Missing option", "--label", "train")
    message = run_failing(command, status=2 if is_usage else 1)
    assert any(part in message for part in cause.split("|"))
    assert not Path("m").exists()


def test_summary_names_the_model_the_recipe_and_label_sets(run, table):
    table("tags.csv", "text,label", [("refund", "billing"), ("refund now", "billing|urgent")] * 5)
    model_line, summary = run("train tags.csv -o m --label-separator |").out.splitlines()
    assert model_line == "Model: OneVsAllClassifier, from the recipe 'text'."
    assert "2 labels (multi-label)" in summary

import pytest

import sparsefeat as sf
from sparsefeat import limits

WHOLE = '''
template = """
    HierarchicalClass(words, Hierarchy(tree, weights=0.5))
    + Thermometer("B", [-0.4, 0.6]) * ClassIs("SPAM")
"""
n_features = 1024
tokenizer = "Tokenizer(keep_case=True)"
steps = ["PruneRare(min_count=2)", "None", "sf.Select('chi2', k=50_000, on=words)"]
model = "JointClassifier(class_weight={'FRAUD': 2})"

[define]
words = "Unigram(TEXT) + 0.5 * Bigram(TEXT)"
tree = { SPAM = ["FRAUD"], HAM = ["WORK"] }
'''


def test_recipe_builds_what_python_would():
    words = sf.Unigram() + 0.5 * sf.Bigram()
    tree = sf.Hierarchy({"SPAM": ["FRAUD"], "HAM": ["WORK"]}, weights=0.5)
    template = sf.HierarchicalClass(words, tree)
    template += sf.Thermometer("B", [-0.4, 0.6]) * sf.ClassIs("SPAM")
    expected = sf.Pipeline(
        sf.Featurizer(template, 1024, tokenizer=sf.Tokenizer(keep_case=True)),
        sf.PruneRare(min_count=2),
        sf.Select("chi2", k=50_000, on=words),
        sf.JointClassifier(class_weight={"FRAUD": 2}),
    )
    for text in (WHOLE, "\ufeff" + WHOLE.replace("\n", "\r\n")):
        recipe = sf.Recipe(text)
        assert repr(recipe.build()) == repr(expected)
        assert (recipe.fields, recipe.roles) == (["B"], {"TEXT"})


def test_a_role_stands_for_each_of_its_columns():
    recipe = sf.Recipe('template = "Unigram(TEXT) + 2 * Numeric(NUMBERS) * Category(CATEGORIES)"')
    template = recipe.build({"TEXT": ["a", "b"], "NUMBERS": ["n"]})[0].template
    assert template == sf.Unigram("a") + sf.Unigram("b")


@pytest.mark.parametrize(
    ("original", "replacement", "line", "hint"),
    [
        ("Thermometer", "Termometer", 4, "Did you mean 'Thermometer'"),
        ("0.5 * Bigram", "0.5 * Bigarm", 12, "Did you mean 'Bigram'"),
        ("PruneRare", "PruneRar", 8, "Did you mean 'PruneRare'"),
        ("min_count", "mincount", 8, "Did you mean 'min_count'"),
        ("(words,", "(wrods,", 3, "Did you mean 'words'"),
        ("steps", "stesp", 8, "Did you mean 'steps'"),
        ("[define]", "[defien]", 11, "Did you mean 'define'"),
        ("keep_case=True", "keep_case=true", 7, "Did you mean 'True'"),
        ("keep_case=True", "keep_case=[]", 7, "True or False"),
        ("keep_case=True", "function='split'", 7, "cannot contain functions"),
        ("[-0.4, 0.6]", "[0.6, 0.4]", 4, "increasing"),
        ('ClassIs("SPAM")', 'ClassIs("SPAM"', 3, "Invalid expression"),
        ("PruneRare(min_count=2)", "PruneRare", 8, "must be called"),
        ("PruneRare(min_count=2)", "Unigram()", 8, "must be a step"),
        ("Unigram(TEXT) +", "words +", 12, "in terms of itself"),
        ("tree = ", "model = 1\ntree = ", 13, r"above \[define\]"),
        ("n_features = 1024", "n_features 1024", 6, "not valid TOML"),
        ('["WORK"] }', '["WORK"] }\n[tune]\nword = [1]', 15, "Did you mean 'words'"),
        ('["WORK"] }', '["WORK"] }\n[tune]\nwords = ["Unigrm()"]', 15, "Did you mean 'Unigram'"),
    ],
)
def test_a_typo_gets_its_line_and_the_nearest_name(original, replacement, line, hint):
    with pytest.raises(sf.SpecError, match=hint) as caught:
        sf.Recipe(WHOLE.replace(original, replacement), "r.toml")
    assert f"line {line}" in str(caught.value)
    assert str(caught.value).startswith("r.toml")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("""\ntemplate = "Unigram('txt')" """, "line 2: .*Did you mean 'text'"),
        ("""template = "Unigram()"\n\nsteps = ["Select('chi')"]""", "line 3: .*'chi2'"),
        ("""template = "Category('label')" """, "line 1: .*is the label"),
    ],
)
def test_input_dependent_errors_have_a_line_number(tmp_path, lines, message):
    (tmp_path / "t.csv").write_text("text,label\na,x\nb,y\n")
    with pytest.raises(sf.SparsefeatError, match=message):
        sf.train(tmp_path / "t.csv", sf.Recipe(lines))


@pytest.mark.parametrize(
    "expression",
    [
        "open('made', 'w')",
        "__import__('pathlib').Path('made').touch()",
        "Unigram().__class__",
        "Thermometer(lambda text: 1, [0])",
        "BlackBox(len)",
        "[Unigram() for _ in TEXT][0]",
        "Unigram(**{'field': 'a'})",
        "Unigram(f'{TEXT}')",
        "9**9**9 * Unigram()",
        "Unigram('a' * 10_000_000_000)",
    ],
)
def test_expressions_are_not_executed(expression, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sf.SpecError, match="line 1"):
        sf.Recipe(f'template = "{expression}"')
    assert not list(tmp_path.iterdir())


def definitions(count, body):
    lines = (f'd{n} = "{body.format(f"d{n + 1}")}"' for n in range(count))
    return 'template = "d0"\n[define]\n' + "\n".join(lines) + f'\nd{count} = "Unigram()"'


@pytest.mark.parametrize(
    "text",
    [
        f'template = "{"ClassConjoined(" * 40}Unigram(){")" * 40}"',
        f'template = "{"[" * 5000}{"]" * 5000}"',
        f'template = "{"-" * 100_000}1"',
        f"template = {'[' * 5000}{']' * 5000}",
        f'template = "Unigram()"\n[define]\ntree{".a" * 50} = 1',
        definitions(100, "{}"),
        definitions(9, "[" + "{0}, " * 30 + "]"),
        f'template = "{" * ".join(["(Unigram() + Bigram())"] * 20)}"',
        "#" * (limits.RECIPE_BYTES + 1),
    ],
    ids=range(9),
)
def test_limits(text):
    with pytest.raises(sf.LimitError):
        sf.Recipe(text)


def test_a_long_sum_is_no_nesting():
    terms = " + ".join(f"Numeric('c{number}')" for number in range(500))
    assert len(sf.Recipe(f'template = "{terms}"').fields) == 500


def test_plugins_are_resolved_by_name(tmp_path):
    @sf.plugin("recipe_test.ending")
    def ending(text, length=1):
        return [text[-length:]]

    (tmp_path / "t.csv").write_text("text,label\nwalking,verb\nnation,noun\n")
    recipe = sf.Recipe('template = "recipe_test.ending(TEXT, length=3)"')
    sf.train(tmp_path / "t.csv", recipe).save(tmp_path / "m")
    assert sf.load(tmp_path / "m").predict(["station", "sing"]).tolist() == ["noun", "verb"]


def test_a_recipe_with_a_regression_model_regresses(tmp_path):
    (tmp_path / "t.csv").write_text("text,label\nbad,1\ngood,5\n")
    recipe = sf.Recipe('template = "Unigram()"\nmodel = "RidgeRegressor(alpha=1e-6)"')
    model = sf.train(sf.read(tmp_path / "t.csv"), recipe)
    assert model.predict(["good bad"]) == pytest.approx([3], abs=0.01)

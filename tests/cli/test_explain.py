import sparsefeat as sf


def test_id_names_the_column_and_probability_matches_predict(run, table):
    table("train.csv", "text,label", [(f"refund{n % 6}", f"class{n % 6}") for n in range(30)])
    run("train train.csv -o m")
    table("new.csv", "ticket,text", [("T-1", "refund"), ("T-2", "unrelated")])
    prediction = run("predict m new.csv --id ticket").rows[1]
    result = run("explain m new.csv --id ticket --record T-2")
    record_id, title, header, *_ = result.out.splitlines()
    assert record_id == "T-2"
    assert title.startswith(f"{prediction['label']}: -")
    assert title.endswith(f"(probability {float(prediction['probability']):.1%})")
    assert header.split() == ["contribution", "value", "weight", "name"]
    assert "even if its score is negative" in result.err


def test_explained_class_follows_the_stored_threshold(run, table, trained):
    model = sf.load("m")
    model.metadata_["positive"] = {"label": "billing", "threshold": 0.999999}
    model.save("m")
    table("new.csv", "text", [["refund"]])
    assert model.decision_function(["refund"])[0] < 0
    assert run("predict m new.csv").labels == ["outage"]
    assert run("explain m new.csv").out.splitlines()[1].startswith("outage against billing: -")

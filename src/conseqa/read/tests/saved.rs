//! Files as people save them.

use super::{BASE, accepted, assert_says, edited, fixture, meaning, mutate, refused, text_at};
use crate::conseqa::read::{load, parse};
use crate::source::yaml::{self, Node, Style};

#[test]
fn every_way_to_save_a_model_gives_the_same_model() {
    let clean = fixture(BASE);
    let json = mutate::to_json(&clean);
    let pretty = serde_json::to_string_pretty(&json).unwrap();
    let merged = "{<<: [{kind: job, <<: {}}, {kind: worker}], kind: backend}";
    let variants = [
        ("a byte order mark", format!("\u{feff}{clean}")),
        ("CRLF", clean.replace('\n', "\r\n")),
        ("both", format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        ("document marks", format!("%YAML 1.2\n---\n{clean}...\n")),
        ("a last `---`", format!("---\n{clean}---\n")),
        ("no last newline", clean.trim_end().to_owned()),
        ("comments", clean.replace('\n', " # déjà vu 🙂\n")),
        ("trailing blanks", clean.replace('\n', " \t\n")),
        ("a tab after a colon", edited(&clean, "revision: 1", "revision:\t1")),
        ("merge keys", edited(&clean, "{kind: backend}", merged)),
        ("tags", edited(&clean, "name: mail.send", "name: !!str mail.send")),
        (
            "a brace on its own line",
            edited(&clean, "{desk: {kind: backend}}", "{\n  desk: {kind: backend},\n}"),
        ),
        (
            "an indented closing bracket",
            edited(&clean, "[wanted, out]", "[\n      wanted,\n      out\n    ]"),
        ),
        ("JSON on one line", json.to_string()),
        ("JSON with tabs", pretty.replace("  ", "\t")),
        ("JSON", pretty),
    ];
    let wanted = meaning(accepted(&clean));
    let differs = |(name, text): &(&str, String)| match parse("model.yaml", text) {
        Ok(model) => (meaning(model) != wanted).then(|| format!("{name}: another model")),
        Err(error) => Some(format!("{name}: {error}")),
    };
    let failures: Vec<String> = variants.iter().filter_map(differs).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn names_may_be_any_text_and_origins_still_count_bytes() {
    let text =
        format!("\u{feff}# ünï 🙂\r\n{}", fixture(BASE).replace("desk", "窓口").replace("take_book", "no"));
    let model = accepted(&text);
    assert_eq!(model.sources.files[0].text, text);
    assert_eq!(text_at(&model, model.services[0].origin), "窓口");
    assert_eq!(model.transactions[0].name, "no");
    assert_eq!(text_at(&model, model.transactions[0].isolation.origin), "snapshot");
    let escaped = accepted(r#"{"revision": 1, "services": {"\u00e9\ud83d\ude42": {"kind": "job"}}}"#);
    assert_eq!(escaped.services[0].name, "é🙂");
    assert_eq!(text_at(&escaped, escaped.services[0].origin), r#""\u00e9\ud83d\ude42""#);
}

#[test]
fn a_refused_file_is_told_its_cause_and_line() {
    for (text, cause, place) in [
        ("revision: 1\nservices: {}\nrevision: 2\n", "duplicate key `revision`", ":3:1"),
        ("revision: 1\nservices:\n\tdesk: {kind: job}\n", "indented with a tab", ":3:1"),
        ("revision: 1\nservices:\n  desk:\n  \tkind: job\n", "indented with a tab", ":4:3"),
        ("services:\n  desk:\n    kind: job\n\tother: {}\n", "indented with a tab", ":4:1"),
        ("dsl:\u{a0}6\nrevision: 1\n", "a no-break space", ":1:5"),
        ("revision: 1\n---\nrevision: 2\n", "a second YAML document", ":2:1"),
        ("", "the file is empty", ":1:1"),
        ("\u{feff}# nothing yet\n---\n", "the file is empty", ":1:"),
        ("r\0e\0v\0", "not UTF-8", ":1:2"),
        ("{\"format\": 4, \"obligations\": []}", "this is a report, not a model", ":1:1"),
        ("- revision: 1\n", "this is not a model", ":1:1"),
        ("name: ci\non: push\n", "this is not a model", ":1:1"),
        ("revision: 1\nservices: {desk: [\n", "invalid YAML", ":2:"),
        ("revision: *one\n", "unknown anchor", ":1:11"),
        ("services: &all {desk: *all}\n", "inside its own anchor", ":1:23"),
        ("revision: !secret 1\n", "the tag `secret`", ":1:11"),
        ("services: {<<: 1}\n", "`<<` takes a map", ":1:16"),
        ("services: {[a]: 1}\n", "a key must be text", ":1:12"),
        ("\u{feff}revison: 1\ndsl: 6\n", "unknown key `revison`", ":1:1"),
    ] {
        let error = refused(text);
        assert_says(&error, cause);
        assert_says(&error, &format!("model.yaml{place}"));
    }
}

#[test]
fn other_encodings_and_missing_files_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.yaml");
    assert_says(&load(&path).unwrap_err(), &format!("cannot read {}", path.display()));
    for (bytes, place) in
        [(&b"revision: 1\n# caf\xe9\n"[..], "model.yaml:2:6"), (b"\xff\xfer\0", "model.yaml:1:1")]
    {
        std::fs::write(&path, bytes).unwrap();
        let error = load(&path).unwrap_err();
        assert_says(&error, "the file is not UTF-8");
        assert_says(&error, place);
    }
}

#[test]
fn an_error_shows_its_line_and_no_control_character() {
    let error = refused("revision: 1\nservices:\n  desk: {kind: \"wor\\eker\"} # \u{9b}2J \u{202e}\n");
    let wanted = r#"error: unknown kind `wor\u{1b}ker`
 --> model.yaml:3:16
  |
3 |   desk: {kind: "wor\eker"} # \u{9b}2J \u{202e}
  |                ^^^^^^^^^^
  |
  = help: did you mean `worker`?"#;
    assert_eq!(error.render(false), wanted);
    assert!(error.render(true).contains("\x1b["));
}

#[test]
fn an_error_in_a_very_long_line_keeps_its_column_and_a_short_excerpt() {
    let error = refused(&format!("{{revision: 1,{} servics: {{}}}}", " ".repeat(50_000)));
    assert_says(&error, "model.yaml:1:50015");
    assert_says(&error, "servics: {}");
    assert!(error.to_string().len() < 2000);
}

#[test]
fn a_node_knows_its_bytes_and_its_style() {
    let text = "a: &x {é: [1, 'two' ] , c: }  # c\nb:\n- *x\n- k: \"v\"  # c\n\n# c\nc:\nd: [p: q]\ne: {<<: *x, c: 1}\n";
    let root = yaml::parse(0, text).unwrap();
    let seen = |node: &Node| (&text[node.origin.start as usize..node.origin.end as usize], node.style);
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(|key| root.get(key).unwrap());
    assert_eq!(seen(a), ("&x {é: [1, 'two' ] , c: }", Style::Flow));
    assert_eq!(seen(a.get("é").unwrap()), ("[1, 'two' ]", Style::Flow));
    assert_eq!(seen(&a.get("é").unwrap().items().unwrap()[1]), ("'two'", Style::Quoted));
    assert_eq!(seen(b), ("- *x\n- k: \"v\"", Style::Block));
    assert_eq!(seen(&b.items().unwrap()[0]), ("*x", Style::Alias));
    assert_eq!(seen(&b.items().unwrap()[1]), ("k: \"v\"", Style::Block));
    assert_eq!(seen(&d.items().unwrap()[0]), ("p: q", Style::Flow));
    assert!(c.is_null() && text[..c.origin.start as usize].ends_with("\nc:"));
    let entries: Vec<_> = e.entries().unwrap().iter().map(|it| (it.name(), seen(&it.value).0)).collect();
    assert_eq!(entries, [("c", "1"), ("é", "[1, 'two' ]")]);
}

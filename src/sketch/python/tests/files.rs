//! Files as people save them, and files past the limits.

use super::world::Sketch;
use super::{HEADER, Modules};
use crate::sketch::python::limits;

fn read(files: &[(&str, &str)]) -> Result<(Modules, crate::source::Sources), String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    Modules::read(&folder.path().join(files[0].0)).map_err(|error| error.to_string())
}

fn error(text: &str) -> String {
    Sketch::parse(text).err().expect("it is refused").to_string()
}

#[test]
fn a_bom_other_line_breaks_and_tabs_change_nothing() {
    let clean = format!("{HEADER}def main():\n    größe = '''a\nb'''\n    assert not sql('select :größe')\n");
    let outcome = |text: &str| {
        let sketch = Sketch::parse(text).unwrap();
        let lines = sketch
            .program
            .functions
            .iter()
            .flat_map(|function| &function.lines)
            .map(|origin| sketch.sources.locate(*origin).line);
        (sketch.run(sketch.id("main"), &[], true), Vec::from_iter(lines))
    };
    assert_eq!(outcome(&clean).0[0], r"select('a\nb')");
    for saved in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace("    ", "\t"),
        clean.trim_end().into(),
    ] {
        assert_eq!(outcome(&saved), outcome(&clean), "{saved:?}");
    }
}

#[test]
fn a_module_is_read_once_and_keeps_its_own_names() {
    let main = format!(
        "{HEADER}schema('first')\nfrom bank import fee as cost\nfrom shop import *\nFEE = 50\nschema(file='last.sql')\ndef main(): return cost(), price(), FEE"
    );
    let bank = "from disproof import *\nFEE = 1\nschema(text='second')\ndef fee(): return FEE";
    let shop = "from bank import fee\ndef price(): return 10 + fee()";
    let loaded =
        read(&[("main.py", &main), ("bank.py", bank), ("shop.py", shop), ("last.sql", "\u{feff}third\r\n")])
            .unwrap();
    assert_eq!(
        Vec::from_iter(loaded.0.schemas().into_iter().map(|snippet| snippet.text)),
        ["first", "second", "third\n"]
    );
    assert_eq!(
        Vec::from_iter(loaded.1.files.iter().map(|file| &file.name)),
        ["main.py", "bank.py", "shop.py", "last.sql"]
    );
    let sketch = Sketch::of(loaded).unwrap();
    assert_eq!(sketch.run(sketch.id("main"), &[], false), ["returned (1, 11, 50)"]);
}

#[test]
fn a_circle_of_imports_and_a_missing_schema_are_named() {
    assert!(
        read(&[("a.py", "from b import x"), ("b.py", "from a import x")])
            .err()
            .unwrap()
            .contains("`a.py` imports itself")
    );
    assert!(
        read(&[("a.py", "from disproof import *\nschema(file='no.sql')")])
            .err()
            .unwrap()
            .contains("cannot find the file `no.sql`")
    );
}

#[test]
fn what_is_no_sketch_is_told_why() {
    assert!(error("").contains("no scenario"));
    assert!(error("def f(:\n").contains("this is not Python"));
    assert!(error("@scenario\ndef once(): pass").contains("add `from disproof import *`"));
    assert!(error(&format!("{HEADER}# \u{100000}")).contains("kept for fresh ids"));
}

#[test]
fn depth_and_size_are_refused_before_they_overflow() {
    for (open, close) in [
        ("(", ",)"),
        ("-", ""),
        ("1+", ""),
        ("lambda:", ""),
        ("", ".a"),
        ("", "()"),
        ("f'{", "}'"),
        ("1 if 1 else ", ""),
    ] {
        for depth in [limits::NESTING + 1, 3_000, 30_000] {
            let text = format!("x = {}y{}", open.repeat(depth), close.repeat(depth));
            assert!(error(&text).contains("nested more than"), "{open}y{close}");
        }
    }
    assert!(
        error(&String::from_iter((0..200).map(|depth| format!("{}if x:\n", " ".repeat(depth)))))
            .contains("nested more than")
    );
    assert!(error(&"\n".repeat(limits::FILE_BYTES + 1)).contains("larger than"));
    assert!(
        error(&format!("def f():\n{}", " for _ in (): pass\n".repeat(limits::VARIABLES)))
            .contains("variables, loops")
    );
    let deepest = format!(
        "{HEADER}def main():\n assert {}0{}",
        "abs(".repeat(limits::NESTING - 3),
        ")".repeat(limits::NESTING - 3)
    );
    let sketch = Sketch::parse(&deepest).unwrap();
    assert_eq!(sketch.run(sketch.id("main"), &[], true)[1], "assert 0");
}

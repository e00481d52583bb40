//! Joins the files of `viewer/` and a page's data into one HTML document.

use itertools::Itertools;

const TEMPLATE: &str = include_str!("../../../viewer/src/page.html");
const DAGRE: &str = include_str!("../../../viewer/vendor/dagre.min.js");
const DAGRE_LICENSE: &str = include_str!("../../../viewer/vendor/dagre.LICENSE");

macro_rules! sources {
    ($($name:literal),* $(,)?) => {
        &[$(include_str!(concat!("../../../viewer/src/", $name))),*]
    };
}

const STYLES: &[&str] = sources![
    "base.css",
    "system.css",
    "operation.css",
    "panel.css",
    "player.css",
    "sequence.css",
    "state.css",
    "narrow.css",
];

/// Each comes after those that it imports.
const MODULES: &[&str] = sources![
    "dom.js",
    "route.js",
    "scroll.js",
    "theme.js",
    "status.js",
    "source.js",
    "card.js",
    "panel.js",
    "layout.js",
    "zoom.js",
    "graph.js",
    "details.js",
    "search.js",
    "system.js",
    "operation.js",
    "lanes.js",
    "sequence.js",
    "items.js",
    "tables.js",
    "state.js",
    "cycle.js",
    "player.js",
    "explorer.js",
    "main.js",
];

/// Only a page that is served may ask its server.
pub fn document(title: &str, json: &str, is_served: bool) -> String {
    // Slots are filled in one pass, so users' text is never taken for a slot.
    let fill = |piece: &str| match piece {
        "title" => title.replace('&', "&amp;").replace('<', "&lt;"),
        "style" => format!("<style>\n{}</style>", STYLES.concat()),
        "connections" => if is_served { "'self'" } else { "'none'" }.into(),
        "data" => json.replace('<', "\\u003c"),
        "scripts" => {
            let app = MODULES.iter().map(|module| unwrapped(module)).join("\n");
            format!(
                "<script>\n/*\n{DAGRE_LICENSE}*/\n{DAGRE}</script>\n<script type=\"module\">\n{app}\n</script>"
            )
        }
        markup => markup.into(),
    };
    TEMPLATE.split("@@").map(fill).collect()
}

/// A module without its imports and `export` keywords, so that all can share one scope.
fn unwrapped(module: &str) -> String {
    let is_code = |line: &&str| !line.starts_with("import ");
    module.lines().filter(is_code).map(|line| line.strip_prefix("export ").unwrap_or(line)).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_close_its_element_or_fill_a_slot() {
        let page = document("</title>@@data@@", r#"{"id":"</script><!--"}"#, false);
        assert!(page.contains("<title>&lt;/title>@@data@@</title>"));
        assert!(page.contains(r#"{"id":"\u003c/script>\u003c!--"}"#));
        assert_eq!(page.matches("</script>").count(), 3);
    }
}

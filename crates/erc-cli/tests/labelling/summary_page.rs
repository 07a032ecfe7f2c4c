//! The page of `erc summarise -o FILE.html`, as Chromium renders it.

use std::env;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Fixture, assert_contains, run_command};

const ID: &str = "<script>document.title='injected'</script>&amp;";
const AGENT: &str = "</th></table><img src=x onerror=alert(1)>";
const LABEL: &str = "\"><u>x</u><!--";
const TEXT: &str = "1 < 2 </blockquote2><marquee2 onstart=alert(1)> \"private\" & 'quoted'";
const GROUP_COLUMN: &str = "<s>team";

/// Loads the page at two widths, and replaces its own document with what it finds there.
const PROBE: &str = r#"<iframe src="page.html" width="1100"></iframe><iframe src="page.html" width="340"></iframe>
<script>
onload = () => {
  const pages = [...document.querySelectorAll("iframe")].map(frame => frame.contentDocument);
  const select = selector => [...pages[0].querySelectorAll(selector)];
  const getTexts = selector => select(selector).map(element => element.textContent);
  const listDistinct = items => [...new Set(items)].sort().join(" ");
  const result = {
    title: pages[0].title,
    elements: listDistinct(select("body *").map(element => element.localName)),
    attributes: listDistinct(select("body *").flatMap(element => element.getAttributeNames())),
    figures: getTexts(".figure"),
    headings: getTexts("h2"),
    trend: getTexts(".chart .value"),
    heights: select(".chart rect").map(bar => Math.round(bar.getBoundingClientRect().height)),
    emotions: getTexts(".emotions tbody th"),
    groups: getTexts(".groups tbody th"),
    ids: getTexts(".identity b"),
    marker: select(".markers i")[0].title,
    quote: getTexts("blockquote p")[0],
    overflows: pages.map(({ documentElement: root }) => root.scrollWidth > root.clientWidth),
  };
  document.documentElement.textContent = `RESULT${new TextEncoder().encode(JSON.stringify(result))}RESULT`;
};
</script>"#;

fn create_fixture() -> Fixture {
    let long_id = "W".repeat(100);
    let mut csv = csv::Writer::from_writer(Vec::new());
    for row in [
        [
            "conversation",
            "date",
            GROUP_COLUMN,
            "speaker",
            "role",
            "text",
            "predicted",
        ],
        [ID, "2026-03-02", LABEL, "Ann", "customer", TEXT, LABEL],
        [ID, "2026-03-02", LABEL, AGENT, "agent", "private", ""],
        [
            &long_id,
            "2026-03-16",
            "eu",
            "Ben",
            "customer",
            "private",
            "anxiety",
        ],
        ["c", "2026-03-17", "eu", "Cy", "customer", "private", "joy"],
    ] {
        csv.write_record(row).unwrap();
    }
    let fixture = Fixture::new();
    fixture.write("<i>.csv", csv.into_inner().unwrap());
    fixture
}

fn find_chromium() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let names = ["chromium", "chromium-browser", "google-chrome"];
    env::split_paths(&path)
        .flat_map(|directory| names.map(|name| directory.join(name)))
        .find(|path| path.is_file())
}

fn run_probe(chromium: &Path, fixture: &Fixture) -> Value {
    fixture.write("probe.html", PROBE);
    let probe = fixture.get_path("probe.html");
    let is_root = probe.metadata().unwrap().uid() == 0;
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom \
        --disable-background-networking --disable-component-update --allow-file-access-from-files";
    let mut command = Command::new(chromium);
    command
        .args(flags.split_whitespace())
        // Chromium does not start as root with its sandbox.
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!(
            "--user-data-dir={}",
            fixture.get_path("profile").display()
        ))
        .arg(probe);
    let dom = run_command(&mut command, 0).stdout;
    let bytes = dom.split("RESULT").nth(1).unwrap().split(',');
    serde_json::from_slice(&Vec::from_iter(bytes.map(|byte| byte.parse().expect(&dom)))).unwrap()
}

#[test]
fn chromium_renders_markup_as_text_at_any_width() {
    let Some(chromium) = find_chromium() else {
        assert!(
            env::var_os("ERC_TEST_CHROMIUM").is_none(),
            "ERC_TEST_CHROMIUM is set, but chromium is not on PATH"
        );
        // The test harness would capture `eprintln!`.
        let message = "Skipping the test that needs Chromium: chromium is not on PATH.";
        return writeln!(io::stderr(), "{message}").unwrap();
    };
    let fixture = create_fixture();
    fixture.run_ok(&format!(
        "summarise <i>.csv -o page.html --with-text --negative {LABEL} --by week --by agent --by {GROUP_COLUMN}"
    ));
    let expected = json!({
        "title": "Customer emotion report: <i>.csv",
        "elements": "b bdi blockquote dd div dl dt footer h1 h2 header i li line main ol p rect \
            section span svg table tbody td text th thead title tr",
        "attributes": "aria-hidden class dir height rx scope title width x x2 y y1 y2",
        "figures": ["3", "67%", "0.46", "33%"],
        "headings": ["At risk by week", "By emotion", "By agent", "By <s>team", "Read these first"],
        "trend": ["100%", "–", "50%"],
        "heights": [130, 0, 65],
        "emotions": [LABEL, "anxiety", "joy"],
        "groups": [AGENT, "Unknown", LABEL, "eu"],
        "ids": [ID, "W".repeat(100), "c"],
        "marker": LABEL,
        "quote": TEXT,
        "overflows": [false, false],
    });
    assert_eq!(run_probe(&chromium, &fixture), expected);
}

#[test]
fn by_default_the_page_has_no_message_and_no_customer_name() {
    let fixture = create_fixture();
    fixture.run_ok(&format!(
        "summarise <i>.csv -o page.html --negative {LABEL}"
    ));
    let page = fixture.read("page.html");
    assert_contains(&page, "At risk by day");
    assert_contains(&page, "By <bdi>agent</bdi>");
    for unexpected in [
        "private", "Ann", "<script", "<img", "http:", "https:", "url(",
    ] {
        assert!(!page.contains(unexpected), "{unexpected}");
    }
}

use proptest::prelude::*;
use proptest::sample::select;
use ratatui::style::Color;

use super::*;
use crate::session::segment::Segmenter;
use crate::testing::seeded;
use crate::text::reveal;

const FORMATS: [Format; 3] = [Format::Markdown, Format::Terminal, Format::Plain];

fn rows(segments: &[Segment], format: Format, width: usize) -> Vec<Row> {
    let (theme, mut highlighter) = (Theme::dark(), Highlighter::default());
    let render = |segment| render(segment, format, Style::new(), width, &theme, &mut highlighter);
    segments.iter().flat_map(render).collect()
}

fn whole(text: &str, format: Format, width: usize) -> Vec<Row> {
    rows(&[Segment { text: text.to_owned(), ..Segment::default() }], format, width)
}

fn segments<'a>(format: Format, chunks: impl IntoIterator<Item = &'a str>) -> Vec<Segment> {
    let mut segmenter = Segmenter::new(format);
    let mut all = Vec::new();
    for chunk in chunks {
        let before = segmenter.open().clone();
        let sealed = segmenter.push(chunk);
        let after = sealed.first().unwrap_or(segmenter.open());
        assert_eq!(after.carry, before.carry);
        assert!(after.text.starts_with(&before.text) || before.text.starts_with(&after.text));
        all.extend(sealed);
    }
    all.push(segmenter.open().clone());
    all
}

fn copy(rows: &[Row]) -> String {
    let pieces = rows.iter().enumerate().map(|(index, row)| {
        let text: String = row.line.to_string().chars().skip(row.gutter.into()).collect();
        if row.continues || index == 0 { text } else { format!("\n{text}") }
    });
    pieces.collect()
}

#[track_caller]
fn check(markdown: &str, width: usize, expected: &[&str]) {
    let rows = whole(markdown, Format::Markdown, width);
    let lines: Vec<_> = rows.iter().map(|row| row.line.to_string().trim_end().to_owned()).collect();
    assert_eq!(lines, expected);
}

#[track_caller]
fn check_cuts_are_invisible(text: &str, format: Format, width: usize) {
    let segments = segments(format, [text]);
    assert!(segments.len() > 1);
    let (cut, whole) = (rows(&segments, format, width), whole(text, format, width));
    for (index, (cut, whole)) in cut.iter().zip(&whole).enumerate() {
        assert_eq!(cut, whole, "row {index}");
    }
    assert_eq!(cut.len(), whole.len());
}

fn numbered(count: usize, template: &str) -> String {
    (1..=count).map(|number| template.replace('@', &number.to_string())).collect()
}

#[test]
fn blocks_are_one_row_apart_and_newlines_are_kept() {
    check(
        "\n\n# Title\none\ntwo\n\n\n\n---\nend\n\n",
        6,
        &["Title", "", "one", "two", "", "──────", "", "end"],
    );
    check("text\n\n#", 9, &["text"]);
    check("", 9, &[]);
}

#[test]
fn inline_markup_becomes_style() {
    let theme = Theme::dark();
    let rows = whole("## H\n*a***b**~~c~~`d`[e](f)", Format::Markdown, 40);
    assert_eq!(rows[0].line.spans, [Span::styled("H", theme.heading)]);
    let expected = [
        Span::styled("a", Style::new().italic()),
        Span::styled("b", Style::new().bold()),
        Span::styled("c", Style::new().crossed_out()),
        Span::styled("d", theme.code),
        Span::styled("e", theme.link.patch(links::leading_to("f"))),
        Span::styled(" (", theme.dim),
        Span::styled("f", theme.dim.patch(links::leading_to("f"))),
        Span::styled(")", theme.dim),
    ];
    assert_eq!(rows[2].line.spans, expected);
}

#[test]
fn an_address_is_shown_once() {
    check("<https://a.b> [`x.rs`](x.rs) ![](c.png)", 40, &["https://a.b x.rs c.png"]);
}

#[test]
fn a_file_link_shows_its_real_path_once() {
    check(
        "[a.rs](/src/a.rs:12) [`src/a.rs:3`](file:///p/src/a.rs#L3)",
        60,
        &["/src/a.rs:12 /p/src/a.rs:3"],
    );
    check(
        "[a.rs](/src/data.rs) [b.c](https://e.f/b.c)",
        60,
        &["a.rs (/src/data.rs) b.c (https://e.f/b.c)"],
    );
}

/// Each linked piece of the screen, with the address that the terminal gets for it.
fn opened(markdown: &str, width: u16, folder: Option<&str>) -> Vec<String> {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, 9));
    let area = buffer.area;
    for (row, place) in whole(markdown, Format::Markdown, width.into()).iter().zip(area.rows()) {
        paint(row, place, &mut buffer);
    }
    mark_links(&mut buffer, true, |_| folder.map(std::path::Path::new));
    let link = |symbol: &str| {
        let link = symbol.strip_prefix("\x1b]8;")?.strip_suffix("\x1b]8;;\x1b\\")?;
        let (address, text) = link.split_once(';')?.1.split_once("\x1b\\")?;
        Some(format!("{text} → {address}"))
    };
    let empty = Buffer::empty(area);
    empty.diff(&buffer).iter().filter_map(|(_, _, cell)| link(cell.symbol())).collect()
}

#[test]
fn links_to_the_web_and_to_files_can_be_opened_and_no_others() {
    assert_eq!(
        opened("(https://a.b/日本語/end).", 16, None),
        ["https://a.b/日", "本語/end"]
            .map(|text| format!("{text} → https://a.b/%E6%97%A5%E6%9C%AC%E8%AA%9E/end"))
    );
    let file = "[a b.rs](<src/a b.rs:7>)";
    assert_eq!(opened(file, 40, Some("/p")), ["src/a b.rs:7 → file:///p/src/a%20b.rs"]);
    assert_eq!(opened(file, 40, None), [""; 0]);
    let others = "[a](ssh://h) [b](vscode:x) [c](file://host/x) [d](https://a.b/&#27;]0;x&#7;)";
    assert!(
        opened(others, 90, Some("/p")).iter().all(|link| link == "https://a.b/ → https://a.b/")
    );
}

#[test]
fn what_only_looks_like_markup_is_shown_as_written() {
    for line in [
        "delete pkg/__init__.py and __pycache__, or _drafts_/x and a._b_",
        "2*3*4, 2**3**4, x*y + z*w and (a+b)*c*(d)",
        "src/*.rs and lib/*.rs",
        "*.rs,*.py",
        "**/target/** or src/**/a/**/b",
        r"C:\Users\_me\.config\*.toml and \\server\share",
        r"match \d+\.\d+ or \(a\), in ..\..\lib",
        r"call handlers[0](event)",
        "[1]: https://a.b/source",
        "7) seven",
    ] {
        check(line, 90, &[line]);
    }
    check("make \\\nall", 20, &["make \\", "all"]);
    check("2. keep\n5. drop\n9. later", 20, &["2. keep", "5. drop", "9. later"]);
    check(
        r"_so_ *it* is **a/b**: ***very*** snake\_case \*",
        60,
        &["so it is a/b: very snake_case *"],
    );
}

#[test]
fn bold_holds_beside_chinese_punctuation() {
    let rows = whole("**警告：**测试**「甲」**了", Format::Markdown, 40);
    let bold = |text| Span::styled(text, Style::new().bold());
    assert_eq!(rows[0].line.spans, [bold("警告："), "测试".into(), bold("「甲」"), "了".into()]);
    check("```\n甲**乙\n| `a|b` |\n[c]: d\n```", 20, &[" 甲**乙", " | `a|b` |", " [c]: d"]);
}

#[test]
fn no_part_of_a_table_row_is_dropped() {
    check(
        "|a|b|\n|-|-|\n| `x|y` | `p\\|q` |\n| 1 | 2 | 3 |\n| 4 |",
        30,
        &["a   │ b", "────┼──────", "x|y │ p|q", "1   │ 2 | 3", "4   │"],
    );
}

#[test]
fn html_tildes_and_escapes_are_only_text() {
    check("<div>\n  a\n</div>\n\nVec<T> ~b~", 20, &["<div>", "  a", "</div>", "", "Vec<T> ~b~"]);
    check("\x1b[31mred\x1b[0m&#7;", 20, &["red"]);
}

#[test]
fn lists_hang_and_nest() {
    check("- one two three\n  - four\n-", 12, &["• one two", "  three", "  ◦ four", "•"]);
    check("9. a\n9. b\n\n   c\n\n9. d", 12, &["9. a", "9. b", "", "   c", "", "9. d"]);
    check("- [x] done\n- [ ] to do", 12, &["✓ done", "□ to do"]);
}

#[test]
fn quotes_have_a_bar() {
    check("> one two three\n>\n> - a\n\nb", 12, &["▎ one two", "▎ three", "▎", "▎ • a", "", "b"]);
}

#[test]
fn code_keeps_its_spaces_on_its_own_background() {
    let markdown = "- a\n  ```rust\n  \tlet b = 1;\n\n  ```";
    check(markdown, 14, &["• a", "       let b", "   ↳ = 1;", ""]);
    let (rows, theme) = (whole(markdown, Format::Markdown, 14), Theme::dark());
    assert!(rows[1].line.spans.contains(&Span::styled("let", theme.syntax.keyword)));
    let mut buffer = Buffer::empty(Rect::new(0, 0, 14, 1));
    paint(&rows[2], Rect::new(0, 0, 20, 1), &mut buffer);
    assert_eq!(buffer[(0, 0)].bg, Color::Reset);
    assert_eq!(Some(buffer[(13, 0)].bg), theme.code_block.bg);
}

#[test]
fn tables_align_wrap_and_finally_stack() {
    let table = "| Name | N |\n|:-:|--:|\n| 日本 | 1 |\n| one two three | 200 |";
    check(
        table,
        40,
        &[
            "    Name      │   N",
            "──────────────┼────",
            "    日本      │   1",
            "one two three │ 200",
        ],
    );
    check(
        table,
        13,
        &[
            " Name   │   N",
            "────────┼────",
            " 日本   │   1",
            "────────┼────",
            "one two │ 200",
            " three  │",
        ],
    );
    check(table, 10, &["Name: 日本", "N: 1", "──────────", "Name: one", "two three", "N: 200"]);
    check("|a|\n|-|\n|b<br>c|", 9, &["a", "─", "b", "c"]);
}

#[test]
fn a_copy_leaves_out_wraps_and_decoration() {
    let rows = whole("> - one two six ten\n\n```\nlet a  =  something;\n```", Format::Markdown, 11);
    assert_eq!(copy(&rows), "• one two six ten\n\nlet a  =  something;");
}

#[test]
fn code_blocks_are_copied_as_written() {
    assert_eq!(code_blocks("`a`\n```sh\n\tb\nc\n```\n> ```\n> d"), ["\tb\nc", "d"]);
}

#[test]
fn long_blocks_render_in_segments_as_they_do_whole() {
    let documents = [
        numbered(200, "## Part @\nSome *text* that is long enough to wrap once.\n\n- a\n- b\n\n"),
        numbered(600, "line @ of **one** paragraph\n"),
        numbered(600, "> quoted line @\n"),
        numbered(400, "> quoted @\n>\n> - item\n>\n"),
        numbered(900, "1. item @\n"),
        numbered(400, "@. loose\n\n   more\n\n"),
        numbered(400, "- [ ] task @\r\n\t- tabbed\r\n"),
        format!("1. a\n1. b\n{}1. c", numbered(500, "   1. inner @\n      - leaf\n")),
        format!("a\n```rust\n{}```\nb", numbered(250, "fn f@() {\n    g(\"@\");\n}\n\n")),
        format!("1. a\n\n   ````\n{}   ````\n1. b", numbered(600, "   ```\n\n     # @\n")),
        numbered(600, "    indented @\n    code\n\n"),
        format!("<pre>\n{}</pre>\n\nb", numbered(600, "- html @\nmore\n\n")),
        format!("a\n\n| n | text |\n|--:|---|\n{}\nb", numbered(900, "| @ | `cell` number @ |\n")),
        format!("- a\n\n  | n |\n  |---|\n{}- b", numbered(1500, "  | row @ |\n")),
    ];
    for document in documents {
        for width in [16, 60] {
            check_cuts_are_invisible(&document, Format::Markdown, width);
        }
    }
    let output = format!("\x1b[32m{}", numbered(500, "test @\r\x1b[1mok\x1b[22m\n\n"));
    check_cuts_are_invisible(&output, Format::Terminal, 20);
    check_cuts_are_invisible(&output, Format::Plain, 20);
}

#[test]
fn an_endless_line_is_still_one_line_in_a_copy() {
    let line = "# - word ".repeat(5000) + "end";
    for head in ["a ", "> a ", "- a ", "```\n", "> ```\n> "] {
        let text = format!("{head}{line}");
        let cut = rows(&segments(Format::Markdown, [&*text]), Format::Markdown, 50);
        assert!(copy(&cut) == copy(&whole(&text, Format::Markdown, 50)), "{head:?}");
    }
}

fn noise(pieces: std::ops::Range<usize>) -> impl Strategy<Value = Vec<&'static str>> {
    const PIECES: &[&str] = &[
        "\n",
        "\n",
        "\n",
        "\n\n",
        "\r",
        "\t",
        " ",
        "  ",
        "    ",
        "word",
        "a few more words ",
        "- ",
        "1. ",
        "> ",
        "# ",
        "```",
        "~~~",
        "`",
        "*",
        "**",
        "~~",
        "|",
        "|-|-|\n",
        "|a|b|\n",
        "---",
        "[ ] ",
        "[",
        "](",
        ")",
        "]: ",
        "<div>",
        "<br>",
        "\\",
        "&#27;",
        "日本",
        "👩‍💻",
        "🇳🇴",
        "ｶﾞ",
        "\u{301}",
        "\u{fe0f}",
        "\u{202e}",
        "\u{9b}",
        "\x1b",
        "\x1b[31m",
        "\x1b[K",
        "\x08",
        "\0",
    ];
    prop::collection::vec(select(PIECES), pieces)
}

fn ordinary_blocks() -> impl Strategy<Value = String> {
    const BLOCKS: &[&str] = &[
        "A line of *prose*, number @.\n",
        "Paragraph @.\n\n",
        "### Heading @\n",
        "- item @\n  - nested\n",
        "1. step @\n\n   ```\n   run\n   ```\n\n",
        "> quote @\n> > deeper\n>\n",
        "```\ncode @\n\n```\n",
        "\n| a | b |\n|---|---|\n| @ | c |\n\n",
    ];
    let run = (select(BLOCKS), 1..250_usize).prop_map(|(block, count)| numbered(count, block));
    prop::collection::vec(run, 4..8).prop_map(|runs| runs.concat() + &"end\n\n".repeat(600))
}

#[track_caller]
fn check_safe(rows: &[Row], limit: usize) {
    for Row { line, .. } in rows {
        assert!(measure::spans_width(&line.spans) <= limit, "{line:?}");
        assert!(!line.to_string().contains(|c: char| c.is_control() || c == '\u{202e}'));
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn rows_fit_and_hold_no_controls(pieces in noise(0..60), width in 0..24_usize) {
        let text = pieces.concat();
        for format in FORMATS {
            check_safe(&whole(&text, format, width), width);
        }
        check_safe(&super::wrap::wrap_anywhere(&[Span::raw(reveal(&text))], width), width);
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn any_chunking_gives_the_same_segments(pieces in noise(2000..9000), width in 0..24_usize) {
        let text = pieces.concat();
        for format in FORMATS {
            let at_once = segments(format, [&*text]);
            prop_assert_eq!(&segments(format, pieces.iter().copied()), &at_once);
            prop_assert_eq!(&segments(format, text.split_inclusive('\0')), &at_once);
            prop_assert_eq!(&at_once.iter().map(|part| &*part.text).collect::<String>(), &text);
            check_safe(&rows(&at_once, format, width), width);
        }
    }

    #[test]
    fn mixed_documents_render_in_segments_as_they_do_whole(text in ordinary_blocks()) {
        check_cuts_are_invisible(&text, Format::Markdown, 30);
    }
}

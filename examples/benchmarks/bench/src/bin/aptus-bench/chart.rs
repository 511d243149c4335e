//! Draws speed-ups as bars on a logarithmic axis.

use crate::Size;
use crate::table::Table;
use aptus_harness::Result;
use std::fmt::Write;

const WIDTH: f64 = 720.0;
const LEFT: f64 = 120.0;
const RIGHT: f64 = WIDTH - 50.0;
const TOP: f64 = 62.0;
const BAR: f64 = 11.0;
const GAP: f64 = 9.0;
const COLOURS: [(Size, &str); 3] = [
    (Size::Small, "#9ecae1"),
    (Size::Large, "#08519c"),
    (Size::Awkward, "#e6842a"),
];

pub fn draw(tables: &[Table], device: &str) -> Result<String> {
    let bars: Vec<_> = tables
        .iter()
        .flat_map(|table| &table.rows)
        .filter_map(|row| Some((row, row.speed_up(0)?)))
        .collect();
    let peer = tables[0]
        .peers
        .first()
        .filter(|_| !bars.is_empty())
        .ok_or("a chart needs a peer and some timings")?;
    let (low, high) = bars.iter().fold((0f64, 1f64), |(low, high), bar| {
        (low.min(bar.1.log2().floor()), high.max(bar.1.log2().ceil()))
    });
    let x = |ratio: f64| LEFT + (ratio.log2() - low) / (high - low) * (RIGHT - LEFT);

    let (mut body, mut y) = (String::new(), TOP);
    for group in bars.chunk_by(|a, b| a.0.name == b.0.name) {
        let middle = y + BAR * group.len() as f64 / 2.0 + 4.0;
        writeln!(
            body,
            r#"<text x="10" y="{middle}">{}</text>"#,
            group[0].0.name
        )?;
        for &(row, ratio) in group {
            let (start, end) = (x(ratio.min(1.0)), x(ratio.max(1.0)));
            let colour = COLOURS
                .iter()
                .find(|colour| Some(colour.0) == row.size)
                .unwrap_or(&COLOURS[0])
                .1;
            writeln!(
                body,
                r#"<rect x="{start:.1}" y="{y}" width="{:.1}" height="{}" fill="{colour}"/>"#,
                end - start,
                BAR - 1.0
            )?;
            writeln!(
                body,
                r#"<text x="{:.1}" y="{}" font-size="9">{ratio:.2}</text>"#,
                end + 3.0,
                y + BAR - 3.0
            )?;
            y += BAR;
        }
        y += GAP;
    }

    let (height, device) = (y + 22.0, device.replace('&', "&amp;").replace('<', "&lt;"));
    let mut svg = String::new();
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12">"#
    )?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    writeln!(
        svg,
        r#"<text x="10" y="22" font-size="15">Speed-up of aptus over {peer} on {device}</text>"#
    )?;
    let is_drawn = |size| bars.iter().any(|bar| bar.0.size == Some(size));
    let legend = COLOURS.into_iter().filter(|colour| is_drawn(colour.0));
    for (index, (size, colour)) in legend.enumerate() {
        let (left, label) = (
            LEFT + 90.0 * index as f64,
            format!("{size:?}").to_lowercase(),
        );
        writeln!(
            svg,
            r#"<rect x="{left}" y="35" width="10" height="10" fill="{colour}"/><text x="{}" y="44">{label}</text>"#,
            left + 14.0
        )?;
    }
    for ratio in (low as i32..=high as i32).map(|power| 2f64.powi(power)) {
        let (at, stroke) = (x(ratio), if ratio == 1.0 { "black" } else { "#ddd" });
        writeln!(
            svg,
            r#"<path d="M{at:.1} {}V{y}" stroke="{stroke}"/>"#,
            TOP - 5.0
        )?;
        writeln!(
            svg,
            r#"<text x="{at:.1}" y="{}" text-anchor="middle">{ratio}x</text>"#,
            y + 14.0
        )?;
    }
    Ok(svg + &body + "</svg>\n")
}

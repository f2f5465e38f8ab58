//! Draws the ratios as an SVG bar chart.

use crate::driver::Driver;
use crate::table::Row;

const WIDTH: f64 = 920.0;
const ROW_HEIGHT: f64 = 22.0;
const TOP: f64 = 64.0;
/// Where a ratio of 1 lies.
const CENTRE: f64 = 660.0;
/// The length of a bar for a factor of 2. The scale is logarithmic, so that a win and a loss of one size look alike.
const OCTAVE: f64 = 66.0;
/// A longer bar is cut to this many factors of 2. Its label stays true.
const OCTAVES: i32 = 3;

/// A bar for each job that the first two drivers both ran.
pub fn draw(drivers: &[Driver], rows: &[Row]) -> String {
    let bars: Vec<_> = rows.iter().filter_map(|row| Some((&row.title, row.ratio(1)?))).collect();
    let bottom = TOP + ROW_HEIGHT * bars.len() as f64;
    let height = bottom + 12.0;
    let heading = format!("{} divided by {}: left is better", drivers[0].name, drivers[1].name);
    let mut parts = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}">"#),
        format!(r#"<rect width="{WIDTH}" height="{height}" fill="white"/>"#),
        text(WIDTH / 2.0, 24.0, "middle", &heading),
    ];
    for octave in -OCTAVES..=OCTAVES {
        let (x, colour) = (CENTRE + OCTAVE * f64::from(octave), if octave == 0 { "#333" } else { "#ddd" });
        parts.push(format!(r#"<line x1="{x}" x2="{x}" y1="{TOP}" y2="{bottom}" stroke="{colour}"/>"#));
        parts.push(text(x, TOP - 8.0, "middle", &2f64.powi(octave).to_string()));
    }
    for (index, (title, ratio)) in bars.into_iter().enumerate() {
        let (y, reach) = (TOP + ROW_HEIGHT * index as f64 + 4.0, f64::from(OCTAVES));
        let end = CENTRE + OCTAVE * ratio.log2().clamp(-reach, reach);
        let (colour, anchor, gap) = if ratio <= 1.0 { ("#2a7ab9", "end", -4.0) } else { ("#d9622b", "start", 4.0) };
        let (x, length) = (end.min(CENTRE), (end - CENTRE).abs());
        parts.push(format!(r#"<rect x="{x:.1}" y="{y}" width="{length:.1}" height="14" fill="{colour}"/>"#));
        parts.push(text(12.0, y + 12.0, "start", title));
        parts.push(text(end + gap, y + 12.0, anchor, &format!("{ratio:.2}")));
    }
    parts.join("\n") + "\n</svg>\n"
}

fn text(x: f64, y: f64, anchor: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!(
        r#"<text x="{x:.1}" y="{y}" text-anchor="{anchor}" font-family="sans-serif" font-size="13">{content}</text>"#
    )
}

//! The files that are the same in every site.

use super::File;

pub const INDEX: &str = "index.html";
/// How a site's index is told from somebody else's.
pub const GENERATOR_TAG: &str = r#"<meta name="generator" content="bench-gate">"#;

/// One classic script, since a page opened from disk may not import modules.
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("site/state.js"),
    include_str!("site/place.js"),
    include_str!("site/format.js"),
    include_str!("site/elements.js"),
    include_str!("site/paint.js"),
    include_str!("site/chart.js"),
    include_str!("site/time-chart.js"),
    include_str!("site/overview.js"),
    include_str!("site/metrics.js"),
    include_str!("site/series.js"),
    include_str!("site/series-chart.js"),
    include_str!("site/devices-chart.js"),
    include_str!("site/sweeps.js"),
    include_str!("site/sweep-charts.js"),
    include_str!("site/breakdowns.js"),
    include_str!("site/breakdown-charts.js"),
    include_str!("site/main.js"),
);

const STYLE: &str = concat!(
    include_str!("site/theme.css"),
    include_str!("site/style.css"),
    include_str!("site/charts.css"),
    include_str!("site/narrow.css"),
);

pub fn files(version: &str) -> [File; 6] {
    [
        ("assets/uPlot.min.js", include_str!("vendor/uplot/uPlot.iife.min.js")),
        ("assets/uPlot.min.css", include_str!("vendor/uplot/uPlot.min.css")),
        ("assets/uPlot-LICENSE.txt", include_str!("vendor/uplot/LICENSE")),
        ("assets/app.js", SCRIPT),
        ("assets/style.css", STYLE),
        (INDEX, &include_str!("site/index.html").replace("{version}", version)),
    ]
    .map(|(path, content)| File { path: path.into(), content: content.into() })
}

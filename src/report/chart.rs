//! Curves, histograms and scatter plots, as inline SVG.

use std::fmt::{self, Formatter};

use ordered_float::OrderedFloat;

use super::table::Escaped;

const WIDTH: f64 = 400.0;
const HEIGHT: f64 = 240.0;
/// The edges of the plot inside the picture.
const LEFT: f64 = 54.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 38.0;
/// These can be told apart with colour blindness, on a white or a black background.
const COLOURS: [&str; 7] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#888888"];

/// A captioned plot.
pub(crate) struct Chart {
    caption: String,
    x_label: String,
    x: Axis,
    y: Axis,
    marks: Marks,
}

enum Marks {
    /// Named series, with a point at each whole `x` from 0.
    Curves(Vec<(String, Vec<f64>)>),
    /// The lower edge, upper edge and count of each bin.
    Bars(Vec<(f64, f64, usize)>),
    Points(Vec<(String, Vec<Point>)>),
}

/// `x`, `y`, and what the point stands for.
pub(crate) type Point = (f64, f64, String);

impl Chart {
    pub(crate) fn curves(
        caption: &str,
        x_label: &'static str,
        series: Vec<(String, Vec<f64>)>,
    ) -> Chart {
        let points = series.iter().map(|(_, values)| values.len()).max().unwrap_or(0);
        let (low, high) = bounds(series.iter().flat_map(|(_, values)| values.iter().copied()));
        Chart {
            caption: caption.to_owned(),
            x_label: x_label.to_owned(),
            x: Axis::over(0.0, points.saturating_sub(1) as f64),
            y: Axis::over(low, high),
            marks: Marks::Curves(series),
        }
    }

    /// A histogram whose axis includes 0, with another colour on each side of it.
    pub(crate) fn histogram(caption: &str, x_label: &'static str, sample: &[f64]) -> Chart {
        const BINS_PER_TICK: usize = 5;
        let (low, high) = bounds(sample.iter().copied().chain([0.0]));
        let x = Axis::over(low, high);
        let width = x.step / BINS_PER_TICK as f64;
        let edge = |bin: usize| x.low + bin as f64 * width;
        let mut counts = vec![0; x.steps * BINS_PER_TICK];
        let last = counts.len() - 1;
        sample.iter().for_each(|value| counts[last.min(((value - x.low) / width) as usize)] += 1);
        let y = Axis::over(0.0, counts.iter().copied().max().unwrap_or(0) as f64);
        let bars =
            counts.into_iter().enumerate().map(|(bin, count)| (edge(bin), edge(bin + 1), count));
        let marks = Marks::Bars(bars.filter(|&(.., count)| count > 0).collect());
        Chart { caption: caption.to_owned(), x_label: x_label.to_owned(), x, y, marks }
    }

    /// Points in named series, each with a label of its own. The caption says what is plotted upwards.
    pub(crate) fn scatter(
        caption: &str,
        x_label: &str,
        series: Vec<(String, Vec<Point>)>,
    ) -> Chart {
        let axis = |coordinate: fn(&Point) -> f64| {
            let (low, high) =
                bounds(series.iter().flat_map(|(_, points)| points).map(coordinate).chain([0.0]));
            Axis::over(low, high)
        };
        let (x, y) = (axis(|point| point.0), axis(|point| point.1));
        Chart {
            caption: caption.to_owned(),
            x_label: x_label.to_owned(),
            x,
            y,
            marks: Marks::Points(series),
        }
    }

    pub(super) fn write_html(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let caption = Escaped(&self.caption);
        writeln!(f, "<figure><figcaption>{caption}</figcaption>")?;
        writeln!(f, r#"<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{caption}">"#)?;
        self.write_axes(f)?;
        match &self.marks {
            Marks::Bars(bars) => self.write_bars(f, bars)?,
            Marks::Curves(series) => self.write_curves(f, series)?,
            Marks::Points(series) => self.write_points(f, series)?,
        }
        write!(f, "</svg>")?;
        match &self.marks {
            Marks::Curves(series) if series.len() > 1 => write_legend(f, series)?,
            Marks::Points(series) if series.len() > 1 => write_legend(f, series)?,
            _ => {}
        }
        writeln!(f, "</figure>")
    }

    fn across(&self, x: f64) -> f64 {
        LEFT + self.x.fraction(x) * (RIGHT - LEFT)
    }

    fn down(&self, y: f64) -> f64 {
        BOTTOM - self.y.fraction(y) * (BOTTOM - TOP)
    }

    fn write_axes(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for tick in self.y.ticks() {
            let y = self.down(tick);
            writeln!(f, r#"<line x1="{LEFT}" x2="{RIGHT}" y1="{y:.1}" y2="{y:.1}"/>"#)?;
            let place = format!(r#"x="{LEFT}" y="{y:.1}" dx="-6" dy="4""#);
            writeln!(f, r#"<text {place} text-anchor="end">{tick}</text>"#)?;
        }
        let mut centred = |x: f64, below: u8, text: &str| {
            let place = format!(r#"x="{x:.1}" y="{BOTTOM}" dy="{below}""#);
            writeln!(f, r#"<text {place} text-anchor="middle">{text}</text>"#)
        };
        self.x.ticks().try_for_each(|tick| centred(self.across(tick), 16, &tick.to_string()))?;
        centred(LEFT.midpoint(RIGHT), 32, &Escaped(&self.x_label).to_string())
    }

    fn write_bars(&self, f: &mut Formatter<'_>, bars: &[(f64, f64, usize)]) -> fmt::Result {
        for &(low, high, count) in bars {
            let (x, y) = (self.across(low), self.down(count as f64));
            let (width, height) = (self.across(high) - x - 1.0, BOTTOM - y);
            let colour = COLOURS[usize::from(low + high > 0.0)];
            let place = format!(r#"x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}""#);
            write!(f, r#"<rect {place} fill="{colour}">"#)?;
            writeln!(f, "<title>{low:.1} to {high:.1}: {count}</title></rect>")?;
        }
        Ok(())
    }

    fn write_points(&self, f: &mut Formatter<'_>, series: &[(String, Vec<Point>)]) -> fmt::Result {
        for (index, (_, points)) in series.iter().enumerate() {
            for (x, y, label) in points {
                let (x, y, colour) = (self.across(*x), self.down(*y), pen(index).0);
                write!(
                    f,
                    r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{colour}" fill-opacity="0.55">"#
                )?;
                writeln!(f, "<title>{}</title></circle>", Escaped(label))?;
            }
        }
        Ok(())
    }

    fn write_curves(&self, f: &mut Formatter<'_>, series: &[(String, Vec<f64>)]) -> fmt::Result {
        for (index, (name, values)) in series.iter().enumerate() {
            let (colour, dashed) = pen(index);
            let dashes = if dashed { "5 3" } else { "none" };
            let points =
                || (0..).zip(values).map(|(x, &y)| (self.across(f64::from(x)), self.down(y)));
            write!(f, r#"<polyline stroke="{colour}" stroke-dasharray="{dashes}" points=""#)?;
            points().try_for_each(|(x, y)| write!(f, "{x:.1},{y:.1} "))?;
            writeln!(f, r#""/>"#)?;
            for ((x, y), value) in points().zip(values) {
                write!(f, r#"<circle cx="{x:.1}" cy="{y:.1}" r="2.5" fill="{colour}">"#)?;
                writeln!(f, "<title>{}: {value}</title></circle>", Escaped(name))?;
            }
        }
        Ok(())
    }
}

/// The colour of a series, and whether it is dashed. Dashes start when the colours run out.
fn pen(series: usize) -> (&'static str, bool) {
    (COLOURS[series % COLOURS.len()], series / COLOURS.len() % 2 == 1)
}

fn write_legend<T>(f: &mut Formatter<'_>, series: &[(String, T)]) -> fmt::Result {
    write!(f, r#"<div class="legend">"#)?;
    for (index, (name, _)) in series.iter().enumerate() {
        let (colour, dashed) = pen(index);
        let key = if dashed { "╍" } else { "━" };
        writeln!(f, r#"<span><b style="color: {colour}">{key}</b> {}</span>"#, Escaped(name))?;
    }
    write!(f, "</div>")
}

/// The least and the greatest value, or zeros if there are none.
fn bounds(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let values = values.map(OrderedFloat);
    (values.clone().min().unwrap_or_default().0, values.max().unwrap_or_default().0)
}

/// A range that starts and ends on a tick. Ticks are round whole numbers.
struct Axis {
    low: f64,
    step: f64,
    steps: usize,
}

impl Axis {
    fn over(low: f64, high: f64) -> Axis {
        const MOST_STEPS: f64 = 6.0;
        let step = std::iter::successors(Some(1.0), |power| Some(power * 10.0))
            .flat_map(|power| [power, 2.0 * power, 5.0 * power])
            .find(|step| high - low <= step * MOST_STEPS)
            .unwrap_or(1.0);
        let (first, last) = ((low / step).floor(), (high / step).ceil());
        Axis { low: first * step, step, steps: ((last - first) as usize).max(1) }
    }

    fn fraction(&self, value: f64) -> f64 {
        (value - self.low) / (self.step * self.steps as f64)
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        (0..=self.steps).map(|tick| self.low + tick as f64 * self.step)
    }
}

//! The IR after each stage of the pipeline, as text. Everything but the programs is a comment.

use super::proposal::{Proposal, Source};
use super::region::Region;
use crate::ir::{Link, LinkKind, Shader};

/// It holds no lines unless they are wanted.
pub(super) struct Stages(Option<Vec<String>>);

impl Stages {
    pub fn new(is_wanted: bool) -> Stages {
        Stages(is_wanted.then(Vec::new))
    }

    pub fn text(self) -> String {
        self.0.into_iter().flatten().map(|line| line + "\n").collect()
    }

    fn begin(&mut self, stage: &str) -> Option<&mut Vec<String>> {
        let lines = self.0.as_mut()?;
        lines.push(format!(";;; after {stage}"));
        Some(lines)
    }

    pub fn after_read(&mut self, source: &Source) {
        let Some(lines) = self.begin("read") else { return };
        let mut number = 0;
        for (shader, entry) in source.shaders() {
            for (index, region) in shader.regions.iter().enumerate() {
                // Later stages drop the regions of a module that only pass values on.
                if entry.is_none() || region.has_operations() {
                    lines.push(format!(
                        "; region {number}, frequency {}",
                        shader.frequencies[index]
                    ));
                    number += 1;
                } else {
                    lines.push("; a region without arithmetic".to_owned());
                }
                let links = shader.links.iter().filter(|link| link.to.region == index);
                lines.extend(links.map(|link| describe(shader, link)));
                lines.push(region.to_string());
            }
        }
    }

    pub fn after_protect(&mut self, regions: &[Region]) {
        let Some(lines) = self.begin("protect") else { return };
        for (number, region) in regions.iter().enumerate() {
            lines.push(format!("; region {number}"));
            let kept = region.protected.kept(0);
            lines.extend(kept.to_string().lines().map(|line| format!("; {line}")));
            lines.push(region.protected.program.to_string());
        }
    }

    pub fn after_search(&mut self, stage: &str, proposals: &[Proposal]) {
        let Some(lines) = self.begin(stage) else { return };
        for (number, proposal) in proposals.iter().enumerate() {
            lines.push(match (&proposal.candidate, proposal.refusal) {
                (None, _) => format!("; region {number}: no candidate"),
                (Some(_), Some(why)) => {
                    format!("; region {number}: candidate refused, since {why}")
                }
                (Some(new), None) => {
                    format!("; region {number}: candidate of {} cycles", new.cost.cycles)
                }
            });
            lines.push(proposal.program().to_string());
        }
    }
}

fn describe(shader: &Shader, &Link { from, to, kind }: &Link) -> String {
    let relation = match kind {
        LinkKind::Same => "is",
        LinkKind::Merge => "may be",
        LinkKind::Lookup => "is looked up at",
        LinkKind::Through => "depends on",
    };
    let input = &shader.regions[to.region].inputs[to.index].name;
    format!(
        "; {input} {relation} the output {}",
        shader.regions[from.region].outputs[from.index].name
    )
}

//! Reads as much Markdown as our pages use: fenced blocks, `#` headings and inline links.

use std::fs;
use std::path::{Path, PathBuf};

pub(crate) struct Page {
    /// Its path from the project's root.
    pub(crate) name: String,
    text: String,
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

impl Page {
    pub(crate) fn all() -> Vec<Self> {
        let files = fs::read_dir(root().join("docs")).unwrap();
        let names = files.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
        let names = names.filter(|name| name.ends_with(".md"));
        Vec::from_iter(names.chain(["README.md".into()]).map(Self::read))
    }

    pub(crate) fn read(name: impl Into<String>) -> Self {
        let name = name.into();
        let text = fs::read_to_string(root().join(&name)).unwrap();
        Self { name, text }
    }

    /// Prose and fenced blocks, in turn.
    fn parts(&self) -> impl Iterator<Item = &str> {
        self.text.split("```")
    }

    pub(crate) fn samples(&self, language: &str) -> Vec<String> {
        let blocks = self.parts().skip(1).step_by(2);
        let tagged = blocks.filter_map(|block| block.split_once('\n'));
        let wanted = tagged.filter(|(tag, _)| tag.trim() == language);
        Vec::from_iter(wanted.map(|(_, sample)| sample.to_owned()))
    }

    pub(crate) fn links(&self) -> Vec<String> {
        let prose = self.parts().step_by(2);
        let outside_code = prose.flat_map(|prose| prose.split('`').step_by(2));
        let starts = outside_code.flat_map(|text| text.split("](").skip(1));
        Vec::from_iter(starts.filter_map(|rest| Some(rest.split_once(')')?.0.to_owned())))
    }

    /// Whether the file that `link` names exists, and has the heading that it names.
    pub(crate) fn reaches(&self, link: &str) -> bool {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let name = match file {
            "" => self.name.clone(),
            _ => Path::new(&self.name)
                .with_file_name(file)
                .display()
                .to_string(),
        };
        root().join(&name).exists()
            && (anchor.is_empty() || Self::read(name).anchors().any(|it| it == anchor))
    }

    /// Each heading's anchor, as GitHub makes it.
    fn anchors(&self) -> impl Iterator<Item = String> {
        let lines = self.parts().step_by(2).flat_map(str::lines);
        lines.filter(|line| line.starts_with('#')).map(|heading| {
            let mut anchor = heading.trim_start_matches('#').trim().to_lowercase();
            anchor.retain(|c| c.is_alphanumeric() || " -_".contains(c));
            anchor.replace(' ', "-")
        })
    }
}

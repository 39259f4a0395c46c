//! Markdown's code fences.

/// Follows Markdown's code fences from line to line.
#[derive(Default)]
pub struct Fence(Option<(char, usize)>);

impl Fence {
    /// Takes the next line, and says whether it is fenced.
    pub fn covers(&mut self, line: &str) -> bool {
        let line = line.trim();
        let mark = if line.starts_with('~') { '~' } else { '`' };
        let rest = line.trim_start_matches(mark);
        let length = line.len() - rest.len();
        match self.0 {
            Some((open, least)) if mark == open && length >= least && rest.is_empty() => self.0 = None,
            None if length >= 3 && !rest.contains('`') => self.0 = Some((mark, length)),
            _ => {}
        }
        self.0.is_some()
    }
}

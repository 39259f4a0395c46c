//! Reads the user's own arguments for a harness.

/// As they stand after `--`.
pub struct Passed(pub Vec<String>);

impl Passed {
    pub fn has(&self, flags: &[&str]) -> bool {
        self.occurrences(flags).next().is_some()
    }

    /// The values of an option, in any of its spellings: `--name V`, `--name=V`, `-n V` or `-nV`.
    pub fn values(&self, flags: &[&str]) -> Vec<&str> {
        let value =
            |(index, attached): (usize, Option<_>)| attached.or(self.0.get(index + 1).map(String::as_str));
        self.occurrences(flags).filter_map(value).collect()
    }

    /// The values of an option that takes every word up to the next flag.
    pub fn lists(&self, flags: &[&str]) -> Vec<&str> {
        let list = |(index, attached)| {
            let following = self.0.iter().skip(index + 1).map(String::as_str);
            match attached {
                Some(value) => vec![value],
                None => following.take_while(|word| !word.starts_with('-')).collect(),
            }
        };
        self.occurrences(flags).flat_map(list).collect()
    }

    /// The arguments but for these options and their values.
    pub fn without(&self, options: &[&str]) -> Vec<&str> {
        let places = |(index, attached): (usize, Option<_>)| index..=index + usize::from(attached.is_none());
        let dropped: Vec<usize> = self.occurrences(options).flat_map(places).collect();
        self.0
            .iter()
            .enumerate()
            .filter(|(index, _)| !dropped.contains(index))
            .map(|(_, word)| &**word)
            .collect()
    }

    /// These switches and options as the user gave them, for a probe that they would change.
    pub fn only(&self, switches: &[&str], options: &[&str]) -> Vec<String> {
        let switches = self.occurrences(switches).map(|(index, _)| self.0[index].clone());
        let options = options.iter().flat_map(|option| {
            self.values(&[option]).into_iter().flat_map(|value| [option.to_string(), value.to_owned()])
        });
        switches.chain(options).collect()
    }

    /// Where each flag stands, and the value that is joined to it.
    fn occurrences(&self, flags: &[&str]) -> impl Iterator<Item = (usize, Option<&str>)> {
        self.0.iter().take_while(|word| *word != "--").enumerate().filter_map(move |(index, word)| {
            flags.iter().find_map(|flag| match word.strip_prefix(flag)? {
                "" => Some((index, None)),
                rest => rest
                    .strip_prefix('=')
                    .or((flag.len() == 2).then_some(rest))
                    .map(|rest| (index, Some(rest))),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Passed;

    #[test]
    fn an_option_is_found_in_every_spelling_and_not_in_a_longer_one() {
        let words = "-m a --model=b --model c -md --models e --pure -- --model f";
        let passed = Passed(words.split(' ').map(String::from).collect());
        assert_eq!(passed.values(&["--model", "-m"]), ["a", "b", "c", "d"]);
        assert_eq!(
            passed.only(&["--pure", "--bare"], &["--model"]),
            ["--pure", "--model", "b", "--model", "c"]
        );
        assert!(!passed.has(&["--mode"]));
        assert_eq!(passed.without(&["--model", "-m"]), ["--models", "e", "--pure", "--", "--model", "f"]);
    }
}

//! OpenCode's permission rules, in either version's spelling. The last rule that matches wins.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// By version 1's name.
    pub tool: String,
    pub pattern: String,
    /// `allow`, `ask` or `deny`.
    pub effect: String,
}

/// Version 1's `permission` table, version 2's `permissions` list, or a list of such.
pub fn read(rules: &Value) -> Vec<Rule> {
    let rule = |tool: &str, pattern: &str, effect: &Value| {
        let tool = match tool {
            "shell" => "bash",
            "subagent" => "task",
            other => other,
        };
        Some(Rule { tool: tool.into(), pattern: pattern.into(), effect: effect.as_str()?.into() })
    };
    let of_tool = |(tool, rules): (&String, &Value)| match rules.as_object() {
        Some(patterns) => {
            patterns.iter().filter_map(|(pattern, effect)| rule(tool, pattern, effect)).collect()
        }
        None => Vec::from_iter(rule(tool, "*", rules)),
    };
    match (rules, rules["action"].as_str().zip(rules["resource"].as_str())) {
        (_, Some((tool, pattern))) => Vec::from_iter(rule(tool, pattern, &rules["effect"])),
        (Value::Array(list), _) => list.iter().flat_map(read).collect(),
        (Value::Object(tools), _) => tools.iter().flat_map(of_tool).collect(),
        (effect, _) => Vec::from_iter(rule("*", "*", effect)),
    }
}

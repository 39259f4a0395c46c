//! The few constructs that every language has, under the names that its grammar gives them.

use crate::rules::weakened::syntax::Node;
use crate::rules::weakened::tokens::{is_collection, is_name, is_number, string_content};

pub type Ref<'n> = &'n Node<'n>;

/// One part of `a.b(c).d`.
pub struct Link<'n> {
    pub name: &'n str,
    /// `None` where it is not called.
    pub arguments: Option<Vec<Ref<'n>>>,
    /// A Ruby block.
    pub block: Option<Ref<'n>>,
    /// The chain up to here.
    pub node: Ref<'n>,
}

impl<'n> Link<'n> {
    pub fn arguments(&self) -> &[Ref<'n>] {
        self.arguments.as_deref().unwrap_or_default()
    }

    /// The block or function that it is given.
    pub fn callback(&self) -> Option<Ref<'n>> {
        self.block.or_else(|| self.arguments().iter().copied().rfind(|argument| is_closure(argument)))
    }
}

/// Never empty.
pub fn chain<'n>(node: Ref<'n>) -> Vec<Link<'n>> {
    let node = bare(node);
    let link = |name| Link { name, arguments: None, block: None, node };
    let arguments = node.get("arguments").map(|list| match list.kind {
        "arguments" | "argument_list" => list.named().collect(),
        _ => vec![list],
    });
    if let Some(function) = node.get("function") {
        let mut links = chain(function);
        if arguments.is_some() {
            let name = links.pop_if(|last| last.arguments.is_none()).map_or("", |last| last.name);
            links.push(Link { arguments, ..link(name) });
        }
        return links;
    }
    let (receiver, member) = match node.kind {
        "call" => ("receiver", "method"),
        "member_expression" => ("object", "property"),
        "attribute" => ("object", "attribute"),
        "selector_expression" => ("operand", "field"),
        "field_expression" => ("value", "field"),
        "scoped_identifier" => ("path", "name"),
        "macro_invocation" => {
            let name = node.text_of("macro").rsplit(':').next().unwrap_or_default();
            return vec![Link { arguments: Some(node.children.last().into_iter().collect()), ..link(name) }];
        }
        _ => return vec![link(if node.children.is_empty() { node.text } else { "" })],
    };
    let mut links = node.get(receiver).map(chain).unwrap_or_default();
    links.push(Link { arguments, block: node.get("block"), ..link(node.text_of(member)) });
    links
}

/// Without the parentheses, `await` and the like around it.
pub fn bare<'n>(mut node: Ref<'n>) -> Ref<'n> {
    while matches!(
        node.kind,
        "parenthesized_expression"
            | "parenthesized_statements"
            | "await"
            | "await_expression"
            | "expression_statement"
            | "expression_list"
            | "reference_expression"
            | "literal_element"
    ) {
        let mut inner = node.named();
        match (inner.next(), inner.next()) {
            (Some(only), None) => node = only,
            _ => break,
        }
    }
    node
}

pub fn is_call(node: &Node) -> bool {
    matches!(node.kind, "call" | "call_expression" | "macro_invocation")
}

pub fn is_closure(node: &Node) -> bool {
    node.is_named
        && matches!(
            node.kind,
            "arrow_function"
                | "function_expression"
                | "generator_function"
                | "func_literal"
                | "closure_expression"
                | "lambda"
        )
}

pub fn is_function(node: &Node) -> bool {
    matches!(
        node.kind,
        "function_definition"
            | "function_declaration"
            | "function_item"
            | "method_declaration"
            | "method_definition"
            | "method"
            | "singleton_method"
    )
}

/// Whether its children are statements.
pub fn is_block(node: &Node) -> bool {
    node.is_named
        && matches!(
            node.kind,
            "module"
                | "program"
                | "source_file"
                | "block"
                | "statement_block"
                | "statement_list"
                | "declaration_list"
                | "body_statement"
                | "block_body"
                | "do_block"
                | "begin"
                | "then"
                | "else"
                | "do"
        )
}

/// The left and right of an assignment or declaration.
pub fn binding<'n>(node: Ref<'n>) -> Option<(Ref<'n>, Ref<'n>)> {
    let (left, right) = match node.kind {
        "assignment" | "assignment_statement" | "assignment_expression" | "short_var_declaration" => {
            ("left", "right")
        }
        "variable_declarator" | "var_spec" | "const_spec" | "const_item" | "static_item" => ("name", "value"),
        "let_declaration" => ("pattern", "value"),
        "expression_statement" | "lexical_declaration" | "variable_declaration" | "var_declaration" => {
            return binding(node.named().next()?);
        }
        _ => return None,
    };
    Some((bare(node.get(left)?), bare(node.get(right)?)))
}

/// The operator and operands of a unary or binary expression.
pub fn operation<'n>(node: Ref<'n>) -> Option<(&'n str, Vec<Ref<'n>>)> {
    let is_operation = matches!(
        node.kind,
        "not_operator"
            | "boolean_operator"
            | "comparison_operator"
            | "binary_expression"
            | "unary_expression"
            | "binary"
            | "unary"
    );
    let operator = node.children.iter().find(|child| is_operation && !child.is_named)?;
    Some((operator.kind, node.named().map(bare).collect()))
}

/// Whether no variable or call has a part in it.
pub fn is_constant(node: &Node) -> bool {
    node.find(&|part| is_name(part) || matches!(part.kind, "self" | "this" | "global_variable")).is_none()
}

/// Whether a condition holds, where that does not depend on the code.
pub fn truth(node: Ref<'_>) -> Option<bool> {
    let node = bare(node);
    match operation(node).as_ref().map(|(operator, operands)| (*operator, &operands[..])) {
        Some(("!" | "not", [inner])) => truth(inner).map(|holds| !holds),
        Some((operator @ ("&&" | "and" | "||" | "or"), [left, right])) => {
            let decisive = Some(matches!(operator, "||" | "or"));
            let (left, right) = (truth(left), truth(right));
            if left == decisive || right == decisive { decisive } else { left.and(right) }
        }
        Some((operator, [left, right])) if is_constant(left) && is_constant(right) => match operator {
            "==" | "===" | "is" => Some(left.text == right.text),
            "!=" | "!==" => Some(left.text != right.text),
            "<" => Some(number(left)? < number(right)?),
            ">" => Some(number(left)? > number(right)?),
            _ => None,
        },
        Some(_) => None,
        None if is_number(node) => Some(number(node)? != 0.0),
        None if is_collection(node) => Some(node.named().next().is_some()),
        None => match node.text {
            "true" | "True" => Some(true),
            "false" | "False" | "None" | "nil" | "null" | "undefined" => Some(false),
            _ => string_content(node).map(|content| !content.is_empty()),
        },
    }
}

pub fn number(node: &Node) -> Option<f64> {
    is_number(node).then(|| node.text.replace('_', "").parse().ok()).flatten()
}

/// The key and value of `key: value` or `key=value`.
pub fn option<'n>(node: Ref<'n>) -> Option<(&'n str, Ref<'n>)> {
    let key = match node.kind {
        "pair" => node.get("key")?,
        "keyword_argument" => node.get("name")?,
        "keyed_element" => node.named().next()?,
        _ => return None,
    };
    Some((key.text.trim_matches(['"', '\'', ':']), node.get("value")?))
}

/// Whether a function's name says that it checks something.
pub fn is_assertive(name: &str) -> bool {
    let name = name.trim_start_matches('_').to_lowercase();
    name.contains("assert")
        || ["expect", "refute", "check_", "verify_", "should_"].iter().any(|start| name.starts_with(start))
}

pub fn has_any(text: &str, parts: &str) -> bool {
    parts.split(' ').any(|part| text.contains(part))
}

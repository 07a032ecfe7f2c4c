//! Finds the messages in a document.

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;

use super::cells::get_parts;
use super::node::Node;
use crate::names::fold_name;
use crate::read::header::HeaderMatcher;
use crate::read::size::check_column_count;

/// Keys whose lists are flattened into rows, even if their object has the required columns.
const MESSAGE_LIST_KEYS: [&str; 3] = ["messages", "turns", "utterances"];
/// The key of a list that divides one message, and not a conversation.
const PARTS_KEY: &str = "parts";
const MIXED_SHAPES_ERROR: &str = "other lines or records hold a list of messages, and this one \
    holds none in the same form; give them all the same form";
const NOT_OBJECT_ERROR: &str =
    "not a JSON object; give each message as an object with named fields";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    /// Into a field of an object.
    Key(String),
    /// Into each item of a list.
    Items,
}

/// Where the messages of a document are. By default, a document is one message.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Shape {
    /// The path to each message, or to each object of parallel lists.
    pub steps: Vec<Step>,
    /// The key of the texts, if the messages are parallel lists.
    pub text_list: Option<String>,
}

/// An innermost list of messages, or a document that is one message.
pub(super) struct Group<'a> {
    /// The objects around the messages, outermost first.
    pub parents: &'a [&'a Node<'a>],
    /// Objects, or else the texts of parallel lists.
    pub messages: &'a [Node<'a>],
}

impl Shape {
    /// Returns `None` if `document` does not show where the required columns are.
    pub(super) fn detect(document: &Node, matcher: &dyn HeaderMatcher) -> Result<Option<Self>> {
        let detector = Detector {
            matcher,
            explicit_names: matcher.list_explicit_names(),
        };
        detector.find_shape(&[document], "", false)
    }

    pub fn is_nested(&self) -> bool {
        self.text_list.is_some() || self.steps.contains(&Step::Items)
    }

    /// The key of the list of messages, if it is a field of the document itself.
    #[cfg(feature = "parquet")]
    pub fn get_top_level_list(&self) -> Option<&str> {
        match (&self.steps[..], &self.text_list) {
            ([], Some(key)) | ([Step::Key(key), Step::Items], None) => Some(key),
            _ => None,
        }
    }

    pub(super) fn list_keys(&self) -> Vec<&str> {
        let keys = self.steps.iter().filter_map(|step| match step {
            Step::Key(key) => Some(key.as_str()),
            Step::Items => None,
        });
        keys.collect()
    }

    pub(super) fn for_each_group(
        &self,
        document: &Node,
        visit: &mut dyn FnMut(&Group) -> Result<()>,
    ) -> Result<()> {
        self.visit_groups(document, &self.steps, &mut Vec::new(), visit)
    }

    fn visit_groups<'a>(
        &self,
        node: &'a Node<'a>,
        steps: &[Step],
        parents: &mut Vec<&'a Node<'a>>,
        visit: &mut dyn FnMut(&Group) -> Result<()>,
    ) -> Result<()> {
        match (steps, &self.text_list) {
            ([], None) => {
                node.as_object().context(NOT_OBJECT_ERROR)?;
                let messages = std::slice::from_ref(node);
                visit(&Group { parents, messages })
            }
            _ if node.is_null() => Ok(()),
            ([], Some(key)) => {
                let texts = node.get(key).context(MIXED_SHAPES_ERROR)?;
                if texts.is_null() {
                    return Ok(());
                }
                let messages = texts.as_list().context(MIXED_SHAPES_ERROR)?;
                let parents = &[parents, &[node][..]].concat();
                visit(&Group { parents, messages })
            }
            ([Step::Items], None) => {
                let are_objects =
                    |items: &&[Node]| items.iter().all(|item| item.as_object().is_some());
                let messages = node.as_list().filter(are_objects);
                let messages = messages.context(MIXED_SHAPES_ERROR)?;
                visit(&Group { parents, messages })
            }
            ([Step::Items, rest @ ..], _) => {
                let mut items = node.as_list().context(MIXED_SHAPES_ERROR)?.iter();
                items.try_for_each(|item| self.visit_groups(item, rest, parents, visit))
            }
            ([Step::Key(key), rest @ ..], _) => {
                let child = node.get(key).context(MIXED_SHAPES_ERROR)?;
                parents.push(node);
                self.visit_groups(child, rest, parents, visit)?;
                parents.pop();
                Ok(())
            }
        }
    }

    fn prepend(mut self, step: Step) -> Self {
        self.steps.insert(0, step);
        self
    }
}

/// Whether `name` is one of the columns that `matcher` requires.
pub(super) fn is_required(matcher: &dyn HeaderMatcher, name: &str) -> bool {
    matcher.find_missing(&[name.to_owned()]).len() < matcher.find_missing(&[]).len()
}

struct Detector<'a> {
    matcher: &'a dyn HeaderMatcher,
    explicit_names: Vec<String>,
}

impl Detector<'_> {
    /// `nodes` are all the values at one path, which `prefix` spells with a final dot.
    fn find_shape(
        &self,
        nodes: &[&Node],
        prefix: &str,
        is_message_list: bool,
    ) -> Result<Option<Shape>> {
        let items = Vec::from_iter(nodes.iter().filter_map(|node| node.as_list()).flatten());
        if !items.is_empty() {
            let shape = self.find_shape(&items, prefix, is_message_list)?;
            return Ok(shape.map(|shape| shape.prepend(Step::Items)));
        }
        let mut fields = IndexMap::<&str, Vec<&Node>>::new();
        for (key, value) in nodes.iter().filter_map(|node| node.as_object()).flatten() {
            fields.entry(key).or_default().push(value);
            check_column_count(fields.len())?;
        }
        let find_nested = |has_list_key: bool| {
            let mut shapes = Vec::new();
            for (&key, values) in &fields {
                if key != PARTS_KEY && is_message_list_key(key) == has_list_key {
                    let is_list = values.iter().any(|value| value.as_list().is_some());
                    let prefix = format!("{prefix}{key}.");
                    let shape = self.find_shape(values, &prefix, has_list_key && is_list)?;
                    let shape = shape.filter(Shape::is_nested);
                    shapes.extend(shape.map(|shape| shape.prepend(Step::Key(key.to_owned()))));
                }
            }
            if shapes.len() > 1 {
                bail!(
                    "several lists could hold the messages; name that one `messages`, and rename the others"
                );
            }
            Ok(shapes.pop())
        };
        if let Some(shape) = find_nested(true)? {
            return Ok(Some(shape));
        }
        let names = Vec::from_iter(fields.keys().map(|&key| key.to_owned()));
        let is_complete = self.matcher.find_missing(&names).is_empty();
        let own_shape = self.find_own_shape(&fields, prefix, is_message_list);
        if is_complete && own_shape.is_some() {
            let is_empty_list = |node: &&Node| matches!(node.as_list(), Some([]));
            let is_undecided = prefix.is_empty()
                && fields.iter().any(|(key, values)| {
                    is_message_list_key(key) && values.iter().all(is_empty_list)
                });
            return Ok(own_shape.filter(|_| !is_undecided));
        }
        let has_dotted_column = || {
            let names = self.explicit_names.iter().filter(|name| name.contains('.'));
            names
                .filter(|name| is_required(self.matcher, name))
                .any(|name| {
                    let path = name.strip_prefix(prefix).unwrap_or(name);
                    nodes.iter().any(|node| !node.find_all(path).is_empty())
                })
        };
        Ok(find_nested(false)?
            .or(own_shape)
            .or_else(|| has_dotted_column().then(Shape::default)))
    }

    /// The shape of objects whose own `fields` hold a required column.
    fn find_own_shape(
        &self,
        fields: &IndexMap<&str, Vec<&Node>>,
        prefix: &str,
        is_message_list: bool,
    ) -> Option<Shape> {
        if self.matcher.find_missing(&[]).is_empty() {
            return (!fields.is_empty()).then(Shape::default);
        }
        let mut text_list = None;
        for (&key, values) in fields {
            let path = format!("{prefix}{key}");
            let is_named = self.explicit_names.contains(&path) && is_required(self.matcher, &path);
            if !is_named && !is_required(self.matcher, key) {
                continue;
            }
            // A plural key that holds no list, as in `"messages": 12`, is not a text.
            let singular = key.strip_suffix(['s', 'S']);
            let is_plural = singular.is_some_and(|name| is_required(self.matcher, name));
            let is_scalar = |node: &Node| node.as_list().is_none() && node.as_object().is_none();
            let is_list_of_scalars = |node: &Node| {
                node.as_list()
                    .is_some_and(|items| !items.is_empty() && items.iter().all(is_scalar))
            };
            let has_string_parts = is_message_list || key == PARTS_KEY;
            let is_one_text = |node: &&Node| match is_list_of_scalars(node) {
                true => has_string_parts,
                false => is_scalar(node) && !node.is_null() || get_parts(node).is_some(),
            };
            if !is_plural && values.iter().any(is_one_text) {
                return Some(Shape::default());
            }
            if values.iter().any(|node| is_list_of_scalars(node)) {
                text_list.get_or_insert(key);
            }
        }
        if let Some(key) = self.find_annotated_list(fields, text_list?) {
            let steps = vec![Step::Key(key.to_owned()), Step::Items];
            return Some(Shape {
                steps,
                text_list: None,
            });
        }
        text_list.map(|key| Shape {
            steps: Vec::new(),
            text_list: Some(key.to_owned()),
        })
    }

    /// The key of the messages that the list `required_key`, such as `predicted` in a labelled copy,
    /// is parallel to.
    fn find_annotated_list<'k>(
        &self,
        fields: &IndexMap<&'k str, Vec<&Node>>,
        required_key: &str,
    ) -> Option<&'k str> {
        let holds_objects = |node: &&Node| matches!(node.as_list(), Some([first, ..]) if first.as_object().is_some());
        let count_items = |key: &str| -> usize {
            let lists = fields[key].iter().filter_map(|node| node.as_list());
            lists.map(<[Node]>::len).sum()
        };
        let mut keys = Vec::from_iter(fields.keys().copied());
        keys.retain(|&key| fields[key].iter().any(holds_objects));
        if let Some(&key) = keys.iter().find(|key| is_message_list_key(key)) {
            return Some(key);
        }
        keys.retain(|key| count_items(key) == count_items(required_key));
        match keys[..] {
            [key] if self.matcher.matches_annotations() => Some(key),
            _ => None,
        }
    }
}

fn is_message_list_key(key: &str) -> bool {
    MESSAGE_LIST_KEYS.contains(&fold_name(key).as_str())
}

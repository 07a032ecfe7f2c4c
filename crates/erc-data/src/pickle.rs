//! Reads the integers, strings and containers of a Python pickle, in protocols 0 to 5.
//!
//! Nothing is executed: an instance of any other class, such as a NumPy array, is an opaque value.
//! Objects refer to each other by index, so nesting and sharing need no recursion and no copy.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

/// COSMIC's features of IEMOCAP need under a million objects and memo entries.
const MAX_OBJECTS: usize = 10_000_000;
/// The index of the object that stands for every value that is not kept.
const OPAQUE: ObjectIndex = ObjectIndex(0);

/// Identifies an object of a [`Pickle`].
#[derive(Clone, Copy)]
pub(crate) struct ObjectIndex(u32);

enum Object<'a> {
    Opaque,
    Integer(i64),
    Text(&'a [u8], TextEncoding),
    /// A list, a tuple or a set.
    Sequence(Vec<ObjectIndex>),
    /// Keys and values alternate.
    Dictionary(Vec<ObjectIndex>),
    /// The name of a class or a function.
    Global(&'a [u8]),
}

#[derive(Clone, Copy)]
enum TextEncoding {
    Utf8,
    /// Python 2's `str`.
    Latin1,
    /// Protocol 0's Latin-1 with backslash escapes.
    Escaped,
}

/// The objects of a pickle, which borrow their text from its bytes.
pub(crate) struct Pickle<'a> {
    objects: Vec<Object<'a>>,
    pub root: ObjectIndex,
}

impl<'a> Pickle<'a> {
    /// Errors give a byte offset, and quote no data.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut parser = Parser {
            input: bytes,
            objects: vec![Object::Opaque],
            ..Parser::default()
        };
        loop {
            let offset = bytes.len() - parser.input.len();
            let describe_corruption =
                || format!("byte {offset}: the pickle is corrupt or truncated; copy it again");
            if let [b'.', ..] = parser.input {
                let root = parser.stack.pop().with_context(describe_corruption)?;
                let objects = parser.objects;
                return Ok(Self { objects, root });
            }
            parser.parse_opcode().with_context(describe_corruption)?;
            ensure!(
                parser.objects.len() + parser.memo.len() + parser.marks.len() <= MAX_OBJECTS,
                "the pickle has more than the limit of {MAX_OBJECTS} objects; save it without its features"
            );
        }
    }

    fn get_object(&self, index: ObjectIndex) -> &Object<'a> {
        &self.objects[index.0 as usize]
    }

    pub fn get_integer(&self, index: ObjectIndex) -> Option<i64> {
        match self.get_object(index) {
            Object::Integer(value) => Some(*value),
            _ => None,
        }
    }

    pub fn decode_text(&self, index: ObjectIndex) -> Option<String> {
        let Object::Text(bytes, encoding) = self.get_object(index) else {
            return None;
        };
        match encoding {
            TextEncoding::Utf8 => str::from_utf8(bytes).ok().map(str::to_owned),
            TextEncoding::Latin1 => Some(bytes.iter().copied().map(char::from).collect()),
            TextEncoding::Escaped => unescape_text(bytes),
        }
    }

    /// The items of a list, a tuple or a set.
    pub fn get_items(&self, index: ObjectIndex) -> Option<&[ObjectIndex]> {
        match self.get_object(index) {
            Object::Sequence(items) => Some(items),
            _ => None,
        }
    }

    /// The keys and values of a dictionary.
    pub fn get_entries(&self, index: ObjectIndex) -> Option<&[[ObjectIndex; 2]]> {
        match self.get_object(index) {
            Object::Dictionary(items) => Some(items.as_chunks().0),
            _ => None,
        }
    }
}

fn unescape_text(bytes: &[u8]) -> Option<String> {
    let (mut text, mut characters) = (String::new(), bytes.iter().copied().map(char::from));
    while let Some(character) = characters.next() {
        if character != '\\' {
            text.push(character);
            continue;
        }
        let escape = characters.next()?;
        let mut parse_hexadecimal = |digit_count| {
            let digits = String::from_iter(characters.by_ref().take(digit_count));
            char::from_u32(u32::from_str_radix(&digits, 16).ok()?)
        };
        text.push(match escape {
            'x' => parse_hexadecimal(2)?,
            'u' => parse_hexadecimal(4)?,
            'U' => parse_hexadecimal(8)?,
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            literal => literal,
        });
    }
    Some(text)
}

/// The pickle's stack machine. A method returns `None` if the input is invalid.
#[derive(Default)]
struct Parser<'a> {
    input: &'a [u8],
    objects: Vec<Object<'a>>,
    stack: Vec<ObjectIndex>,
    /// The length of `stack` at each open MARK.
    marks: Vec<usize>,
    memo: HashMap<usize, ObjectIndex>,
}

impl<'a> Parser<'a> {
    /// The comments give the opcodes' names in Python's `pickletools`.
    fn parse_opcode(&mut self) -> Option<()> {
        use TextEncoding::{Escaped, Latin1, Utf8};
        let opcode = *self.input.split_off_first()?;
        let object = match opcode {
            0x80 => return self.read_bytes(1).map(drop), // PROTO
            0x95 => return self.read_bytes(8).map(drop), // FRAME
            b'(' => {
                self.marks.push(self.stack.len()); // MARK
                return Some(());
            }
            b'0' | b'b' => return self.stack.pop().map(drop), // POP, BUILD
            b'1' => return self.pop_to_mark().map(drop),      // POP_MARK
            b'p' | b'q' | b'r' | 0x94 | b'g' | b'h' | b'j' => return self.access_memo(opcode),
            b'a' | b's' | b'e' | b'u' | 0x90 => return self.extend_container(opcode),

            b'K' => Object::Integer(self.read_unsigned(1)? as i64), // BININT1
            b'M' => Object::Integer(self.read_unsigned(2)? as i64), // BININT2
            b'J' => Object::Integer((self.read_unsigned(4)? as i32).into()), // BININT
            // INT, LONG
            b'I' | b'L' => {
                let digits = str::from_utf8(self.read_line()?)
                    .ok()?
                    .trim_end_matches('L');
                digits.parse().map_or(Object::Opaque, Object::Integer)
            }
            // LONG1
            0x8a => match *self.read_counted(1)? {
                [] => Object::Integer(0),
                [byte] => Object::Integer(byte.cast_signed().into()),
                _ => Object::Opaque,
            },

            0x8c => Object::Text(self.read_counted(1)?, Utf8), // SHORT_BINUNICODE
            b'X' => Object::Text(self.read_counted(4)?, Utf8), // BINUNICODE
            b'U' => Object::Text(self.read_counted(1)?, Latin1), // SHORT_BINSTRING
            b'T' => Object::Text(self.read_counted(4)?, Latin1), // BINSTRING
            b'V' => Object::Text(self.read_line()?, Escaped),  // UNICODE
            // STRING, in quotes
            b'S' => match self.read_line()? {
                [_, text @ .., _] => Object::Text(text, Escaped),
                _ => return None,
            },

            // EMPTY_LIST, EMPTY_TUPLE, EMPTY_SET
            b']' | b')' | 0x8f => Object::Sequence(Vec::new()),
            // LIST, TUPLE, FROZENSET
            b'l' | b't' | 0x91 => Object::Sequence(self.pop_to_mark()?),
            // TUPLE1, TUPLE2, TUPLE3
            0x85..=0x87 => Object::Sequence(self.pop_items(usize::from(opcode - 0x84))?),
            b'}' => Object::Dictionary(Vec::new()), // EMPTY_DICT
            b'd' => Object::Dictionary(self.pop_to_mark()?), // DICT

            // GLOBAL, whose first line is the module
            b'c' => Object::Global(self.read_line().and(self.read_line())?),
            // STACK_GLOBAL
            0x93 => {
                let name = self.pop_items(2)?[1];
                match self.objects[name.0 as usize] {
                    Object::Text(name, _) => Object::Global(name),
                    _ => return None,
                }
            }
            b'R' => return self.reduce_call(),
            _ => self.skip_value(opcode).map(|()| Object::Opaque)?,
        };
        self.push_object(object);
        Some(())
    }

    /// Consumes the operands of a value that is not kept.
    fn skip_value(&mut self, opcode: u8) -> Option<()> {
        match opcode {
            b'N' | 0x88 | 0x89 => Some(()),         // NONE, NEWTRUE, NEWFALSE
            b'F' => self.read_line().map(drop),     // FLOAT
            b'G' => self.read_bytes(8).map(drop),   // BINFLOAT
            b'C' => self.read_counted(1).map(drop), // SHORT_BINBYTES
            b'B' | 0x8b => self.read_counted(4).map(drop), // BINBYTES, LONG4
            0x8d | 0x8e | 0x96 => self.read_counted(8).map(drop), // BINUNICODE8, BINBYTES8, BYTEARRAY8
            0x81 => self.pop_items(2).map(drop),                  // NEWOBJ
            0x92 => self.pop_items(3).map(drop),                  // NEWOBJ_EX
            _ => None,
        }
    }

    /// REDUCE. Only the constructors of built-in containers have a result.
    fn reduce_call(&mut self) -> Option<()> {
        let operands = self.pop_items(2)?;
        match [0, 1].map(|index| &self.objects[operands[index].0 as usize]) {
            [
                Object::Global(b"set" | b"frozenset"),
                Object::Sequence(arguments),
            ] => {
                self.stack
                    .push(arguments.first().copied().unwrap_or(OPAQUE));
            }
            [Object::Global(b"OrderedDict" | b"defaultdict"), _] => {
                self.push_object(Object::Dictionary(Vec::new()));
            }
            _ => self.stack.push(OPAQUE),
        }
        Some(())
    }

    fn access_memo(&mut self, opcode: u8) -> Option<()> {
        let key = match opcode {
            b'p' | b'g' => str::from_utf8(self.read_line()?).ok()?.parse().ok()?, // PUT, GET
            b'q' | b'h' => self.read_unsigned(1)?,                                // BINPUT, BINGET
            b'r' | b'j' => self.read_unsigned(4)?, // LONG_BINPUT, LONG_BINGET
            _ => self.memo.len(),                  // MEMOIZE
        };
        if matches!(opcode, b'g' | b'h' | b'j') {
            self.stack.push(*self.memo.get(&key)?);
        } else {
            self.memo.insert(key, *self.stack.last()?);
        }
        Some(())
    }

    fn extend_container(&mut self, opcode: u8) -> Option<()> {
        let added = match opcode {
            b'a' => self.pop_items(1)?, // APPEND
            b's' => self.pop_items(2)?, // SETITEM
            _ => self.pop_to_mark()?,   // APPENDS, SETITEMS, ADDITEMS
        };
        let container = &mut self.objects[self.stack.last()?.0 as usize];
        if let Object::Sequence(items) | Object::Dictionary(items) = container {
            items.extend(added);
        }
        Some(())
    }

    fn push_object(&mut self, object: Object<'a>) {
        if matches!(object, Object::Opaque) {
            self.stack.push(OPAQUE);
        } else {
            self.stack.push(ObjectIndex(self.objects.len() as u32));
            self.objects.push(object);
        }
    }

    fn pop_items(&mut self, count: usize) -> Option<Vec<ObjectIndex>> {
        let start = self.stack.len().checked_sub(count)?;
        Some(self.stack.drain(start..).collect())
    }

    fn pop_to_mark(&mut self) -> Option<Vec<ObjectIndex>> {
        let start = self.marks.pop()?;
        self.pop_items(self.stack.len().checked_sub(start)?)
    }

    fn read_bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.input.split_off(..count)
    }

    /// A little-endian integer of `width` bytes.
    fn read_unsigned(&mut self, width: usize) -> Option<usize> {
        let bytes = self.read_bytes(width)?.iter();
        Some(bytes.rfold(0, |value, &byte| (value << 8) | usize::from(byte)))
    }

    /// The bytes that follow a length of `width` bytes.
    fn read_counted(&mut self, width: usize) -> Option<&'a [u8]> {
        let count = self.read_unsigned(width)?;
        self.read_bytes(count)
    }

    fn read_line(&mut self) -> Option<&'a [u8]> {
        let length = memchr::memchr(b'\n', self.input)?;
        let line = &self.read_bytes(length + 1)?[..length];
        Some(line.strip_suffix(b"\r").unwrap_or(line))
    }
}

//! Splits an options string into words.
//!
//! The string is not a shell command: `$`, `#`, parentheses and most backslashes are ordinary characters, and so is a
//! quote that nothing closes, as in `/home/o'brien`.

/// The index of the quote that closes the one at `text[open]`.
fn closing_quote(text: &[u8], open: usize) -> Option<usize> {
    let quote = text[open];
    if !matches!(quote, b'"' | b'\'') {
        return None;
    }
    let mut at = open + 1;
    if let Some(inside) = doubly_quoted(&text[open..]) {
        return Some(open + inside.len() + 3);
    }
    while *text.get(at)? != quote {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    Some(at)
}

/// What lies between the doubled quotes with which `text` starts, as in `""a b""`.
fn doubly_quoted(text: &[u8]) -> Option<&[u8]> {
    let rest =
        text.strip_prefix(b"\"\"").filter(|rest| rest.first().is_some_and(|byte| !byte.is_ascii_whitespace()))?;
    let (inside, after) = rest.split_at(rest.iter().position(|&byte| byte == b'"')?);
    after.starts_with(b"\"\"").then_some(inside)
}

/// Whether `text[at]` is a backslash that takes the special meaning from the next character.
fn escapes(text: &[u8], at: usize) -> bool {
    text[at] == b'\\' && matches!(text.get(at + 1), Some(b'"' | b'\'' | b' '))
}

/// The words of `text`, with their quotes and backslashes still in place.
pub fn split(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        text = text.trim_ascii_start();
        let mut end = 0;
        while end < text.len() && !text[end].is_ascii_whitespace() {
            end = if escapes(text, end) { end + 2 } else { closing_quote(text, end).unwrap_or(end) + 1 };
        }
        let (word, rest) = text.split_at(end);
        text = rest;
        (!word.is_empty()).then_some(word)
    })
}

/// `word` without the quotes that group it and the backslashes that escape.
pub fn unquote(word: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(word.len());
    let (mut at, mut close) = (0, None);
    while at < word.len() {
        if close == Some(at) {
            close = None;
        } else if escapes(word, at) && close != Some(at + 1) {
            at += 1;
            plain.push(word[at]);
        } else if let (None, Some(end)) = (close, closing_quote(word, at)) {
            close = Some(end);
        } else {
            plain.push(word[at]);
        }
        at += 1;
    }
    plain
}

/// What the argument of a `-D` option defines.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    pub text: Vec<u8>,
    /// The reading of `NAME="value"` as a string literal, which is tried if the program does not build without the
    /// quotes. Most drivers drop them, but programs rely on either reading.
    pub alternative: Option<Vec<u8>>,
}

impl Definition {
    /// Quotes in the value belong to its C literals, unless the word is plainly quoted as for a shell.
    pub fn read(word: &[u8]) -> Definition {
        let (name, value) = word.split_at(word.iter().position(|&byte| byte == b'=').map_or(word.len(), |at| at + 1));
        let is_wrapped = !value.is_empty() && closing_quote(value, 0) == Some(value.len() - 1);
        let is_character = matches!(value, [b'\'', _, b'\''] | [b'\'', b'\\', .., b'\'']);
        let is_shell_quoted = name.iter().any(|byte| matches!(byte, b'"' | b'\''))
            || (!is_character && (0..value.len()).any(|at| escapes(value, at)))
            || (is_wrapped && doubly_quoted(value).is_some())
            || (is_wrapped && value[0] == b'\'' && !is_character);
        let (literal, grouped) = (word.to_vec(), unquote(word));
        match value {
            _ if is_shell_quoted => Definition { text: grouped, alternative: None },
            [b'"', ..] if is_wrapped => Definition { text: grouped, alternative: Some(literal) },
            _ => Definition { text: literal, alternative: None },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_escapes_keep_a_word_together() {
        let words: Vec<_> = split(b" -I\"a b\"\t-I c\\ d\r\n-I/o'brien -w").map(unquote).collect();
        assert_eq!(words, [&b"-Ia b"[..], b"-I", b"c d", b"-I/o'brien", b"-w"]);
    }

    #[test]
    fn definitions_keep_their_literals() {
        for (word, text, alternative) in [
            ("F(x)=((x)*2)", "F(x)=((x)*2)", None),
            ("C='a'", "C='a'", None),
            (r"C='\''", r"C='\''", None),
            (r#"P=printf("a b\n")"#, r#"P=printf("a b\n")"#, None),
            (r#"S="ab""#, "S=ab", Some(r#"S="ab""#)),
            (r#"S=""a b"""#, r#"S="a b""#, None),
            (r#"S="""#, "S=", Some(r#"S="""#)),
            (r#"S="a + b""#, "S=a + b", Some(r#"S="a + b""#)),
            (r#"N="4""#, "N=4", Some(r#"N="4""#)),
            (r#"S=\"a\""#, r#"S="a""#, None),
            (r#"S="\"a b\"""#, r#"S="a b""#, None),
            (r#"S='"a b"'"#, r#"S="a b""#, None),
            (r#""T=unsigned int""#, "T=unsigned int", None),
            ("EMPTY=", "EMPTY=", None),
        ] {
            let expected = Definition { text: text.into(), alternative: alternative.map(Vec::from) };
            assert_eq!(Definition::read(word.as_bytes()), expected, "{word}");
        }
    }
}

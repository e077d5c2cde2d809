//! The lexer for the DOT language.

use std::{borrow::Cow, fmt};

use gamap_io::{get_line_number, quote_text};

use crate::{Error, ErrorKind, Result};

/// A token of the DOT language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// An unquoted identifier, number or keyword.
    Unquoted(&'a str),
    /// The text between double quotes, with its escape sequences.
    Quoted(&'a str),
    /// The text between `<` and `>`.
    Html(&'a str),
    /// `->`.
    Arrow,
    /// One of `{}[]=;,:+`.
    Punctuation(u8),
    /// The end of the text.
    End,
}

/// A lexer with one token of lookahead.
pub struct Lexer<'a> {
    text: &'a str,
    /// The next token.
    pub lookahead: Token<'a>,
    /// The offset of the first byte of `lookahead`.
    pub token_start: usize,
    token_end: usize,
}

/// Whether a byte can be part of an unquoted identifier or number. DOT allows all non-ASCII bytes.
const IS_IDENTIFIER_BYTE: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.';
        byte += 1;
    }
    table
};

impl<'a> Lexer<'a> {
    /// Creates a lexer whose lookahead is the first token of `text`.
    pub fn new(text: &'a str) -> Result<Self> {
        let mut lexer = Self { text, lookahead: Token::End, token_start: 0, token_end: 0 };
        lexer.consume_token()?;
        Ok(lexer)
    }

    /// Adds the line number of the byte at `offset` to `error`.
    pub fn locate_error(&self, error: Error, offset: usize) -> Error {
        error.at_line(get_line_number(self.text, offset))
    }

    /// Creates an error at the lookahead token.
    pub fn create_error(&self, kind: ErrorKind, message: impl fmt::Display) -> Error {
        self.locate_error(Error::new(kind, message), self.token_start)
    }

    /// Creates the error for a lookahead token that is not `expected`.
    pub fn create_unexpected_token_error(&self, expected: &str) -> Error {
        let token = match self.lookahead {
            Token::End => "end of file".to_owned(),
            _ => format!("token {}", quote_text(&self.text[self.token_start..self.token_end])),
        };
        self.create_error(ErrorKind::Syntax, format_args!("unexpected {token}; expected {expected}"))
    }

    /// Returns whether the lookahead token is `punctuation`.
    #[inline]
    pub fn is_at_punctuation(&self, punctuation: u8) -> bool {
        matches!(self.lookahead, Token::Punctuation(byte) if byte == punctuation)
    }

    /// Consumes the lookahead token if it is `punctuation`, and returns whether it was.
    #[inline]
    pub fn accept_punctuation(&mut self, punctuation: u8) -> Result<bool> {
        self.consume_if(self.is_at_punctuation(punctuation))
    }

    /// Consumes the lookahead token if it is `keyword` in any case, and returns whether it was.
    #[inline]
    pub fn accept_keyword(&mut self, keyword: &str) -> Result<bool> {
        self.consume_if(matches!(self.lookahead, Token::Unquoted(text) if text.eq_ignore_ascii_case(keyword)))
    }

    #[inline]
    fn consume_if(&mut self, condition: bool) -> Result<bool> {
        if condition {
            self.consume_token()?;
        }
        Ok(condition)
    }

    /// Consumes the lookahead token, which must be `punctuation`.
    #[inline]
    pub fn expect_punctuation(&mut self, punctuation: u8) -> Result<()> {
        if !self.accept_punctuation(punctuation)? {
            return Err(self.create_unexpected_token_error(&format!("`{}`", char::from(punctuation))));
        }
        Ok(())
    }

    /// Consumes an `ID` of the DOT grammar: unquoted text, HTML, or quoted strings joined by `+`.
    #[inline]
    pub fn expect_identifier(&mut self, expected: &str) -> Result<Cow<'a, str>> {
        let mut identifier = match self.lookahead {
            Token::Unquoted(text) | Token::Html(text) => return self.consume_token().map(|()| Cow::Borrowed(text)),
            Token::Quoted(escaped) => unescape_string(escaped),
            _ => return Err(self.create_unexpected_token_error(expected)),
        };
        self.consume_token()?;
        while self.accept_punctuation(b'+')? {
            let Token::Quoted(escaped) = self.lookahead else {
                return Err(self.create_unexpected_token_error("a quoted string after `+`"));
            };
            identifier.to_mut().push_str(&unescape_string(escaped));
            self.consume_token()?;
        }
        Ok(identifier)
    }

    /// Replaces the lookahead by the following token, skipping whitespace and comments.
    pub fn consume_token(&mut self) -> Result<()> {
        let (text, bytes) = (self.text, self.text.as_bytes());
        let mut start = self.token_end;
        (self.lookahead, self.token_end) = loop {
            self.token_start = start;
            match bytes[start..] {
                [] => break (Token::End, start),
                [b' ' | b'\t' | b'\n' | b'\r', ..] => start += 1,
                [byte, ..] if IS_IDENTIFIER_BYTE[usize::from(byte)] => break self.scan_unquoted(),
                [byte @ (b'{' | b'}' | b'[' | b']' | b'=' | b';' | b',' | b':' | b'+'), ..] => {
                    break (Token::Punctuation(byte), start + 1);
                }
                [b'-', b'>', ..] => break (Token::Arrow, start + 2),
                [b'-', b'-', ..] => {
                    return Err(self.create_error(ErrorKind::Syntax, "undirected edge `--`; expected `->`"));
                }
                [b'-', b'0'..=b'9' | b'.', ..] => break self.scan_unquoted(),
                [b'"', ..] => break self.scan_quoted()?,
                [b'<', ..] => break self.scan_html()?,
                [b'#', ..] | [b'/', b'/', ..] => {
                    start += text[start..].find(['\n', '\r']).unwrap_or(text.len() - start);
                }
                [b'/', b'*', ..] => {
                    let length =
                        text[start + 2..].find("*/").ok_or_else(|| self.create_unterminated_error("/*", "*/"))?;
                    start += length + "/**/".len();
                }
                [byte, ..] => {
                    let character = char::from(byte).escape_debug();
                    let message =
                        format_args!("unexpected character `{character}`; expected it only inside double quotes");
                    return Err(self.create_error(ErrorKind::Syntax, message));
                }
            }
        };
        Ok(())
    }

    /// Returns the token and its end offset. `1e-3` is one token, although Graphviz requires quotes around it.
    #[inline]
    fn scan_unquoted(&self) -> (Token<'a>, usize) {
        let bytes = self.text.as_bytes();
        let find_end = |offset: usize| {
            offset + bytes[offset..].iter().take_while(|&&byte| IS_IDENTIFIER_BYTE[usize::from(byte)]).count()
        };
        let mut end = find_end(self.token_start + 1);
        if let [b'0'..=b'9' | b'.' | b'-', .., b'e' | b'E'] = bytes[self.token_start..end]
            && let [b'-' | b'+', b'0'..=b'9', ..] = bytes[end..]
        {
            end = find_end(end + 1);
        }
        (Token::Unquoted(&self.text[self.token_start..end]), end)
    }

    #[inline]
    fn scan_quoted(&self) -> Result<(Token<'a>, usize)> {
        let content_start = self.token_start + 1;
        let mut is_escaped = false;
        for (index, &byte) in (content_start..).zip(&self.text.as_bytes()[content_start..]) {
            if byte == b'"' && !is_escaped {
                return Ok((Token::Quoted(&self.text[content_start..index]), index + 1));
            }
            is_escaped = byte == b'\\' && !is_escaped;
        }
        Err(self.create_unterminated_error("\"", "\""))
    }

    fn scan_html(&self) -> Result<(Token<'a>, usize)> {
        let content_start = self.token_start + 1;
        let mut depth = 1usize;
        for (index, &byte) in (content_start..).zip(&self.text.as_bytes()[content_start..]) {
            match byte {
                b'<' => depth += 1,
                b'>' if depth > 1 => depth -= 1,
                b'>' => return Ok((Token::Html(&self.text[content_start..index]), index + 1)),
                _ => {}
            }
        }
        Err(self.create_unterminated_error("<", ">"))
    }

    fn create_unterminated_error(&self, opening: &str, closing: &str) -> Error {
        self.create_error(ErrorKind::Syntax, format_args!("unterminated `{opening}`; expected a closing `{closing}`"))
    }
}

/// DOT unescapes only a quote and a line break, with which Graphviz wraps long strings. `\\` is kept as it is.
fn unescape_string(escaped: &str) -> Cow<'_, str> {
    if !escaped.contains('\\') {
        return Cow::Borrowed(escaped);
    }
    let unescape_segment =
        |segment: &str| segment.replace("\\\r\n", "").replace("\\\n", "").replace("\\\r", "").replace("\\\"", "\"");
    Cow::Owned(escaped.split("\\\\").map(unescape_segment).collect::<Vec<_>>().join("\\\\"))
}

"""Where MySQL's tokens end. Each `…_end` takes a token's first index and returns one past its last.

Characters are compared as numbers, which mypyc turns into plain C.
"""

from typing import Final

from mypy_extensions import i64

UNCLOSED: Final = -1

NEWLINE: Final = 10
SPACE: Final = 32
BANG: Final = 33
DOUBLE_QUOTE: Final = 34
HASH: Final = 35
DOLLAR: Final = 36
PERCENT: Final = 37
QUOTE: Final = 39
OPEN: Final = 40
CLOSE: Final = 41
STAR: Final = 42
PLUS: Final = 43
COMMA: Final = 44
MINUS: Final = 45
DOT: Final = 46
SLASH: Final = 47
ZERO: Final = 48
COLON: Final = 58
EQUALS: Final = 61
QUESTION: Final = 63
AT: Final = 64
BACKSLASH: Final = 92
UNDERSCORE: Final = 95
BACKTICK: Final = 96
LOWER_CASE: Final = 32  # the bit that makes an ASCII letter small

_INTRODUCERS: Final = frozenset(
    {"_ascii", "_binary", "_big5", "_gb18030", "_gb2312", "_gbk", "_latin1"}
    | {"_utf8", "_utf8mb3", "_utf8mb4"}
)


def char_at(text: str, index: i64) -> i64:
    """The character's code, or 0 outside the text."""
    return ord(text[index]) if index >= 0 and index < len(text) else 0


def is_digit(char: i64) -> bool:
    return char >= 48 and char <= 57


def is_space(char: i64) -> bool:
    return char == SPACE or (char >= 9 and char <= 13)


def is_letter(char: i64) -> bool:
    """Whether an unquoted name may hold it, digits aside."""
    small = char | LOWER_CASE
    return (small >= 97 and small <= 122) or char == UNDERSCORE or char > 127 or char == DOLLAR


def is_word(text: str, start: i64, end: i64, word: str) -> bool:
    """Whether `text[start:end]` is the lower-case ASCII `word`, in any case."""
    if end - start != len(word):
        return False
    index: i64 = 0
    while start + index < end:
        if char_at(text, start + index) | LOWER_CASE != char_at(word, index):
            return False
        index += 1
    return True


def word_end(text: str, index: i64) -> i64:
    while True:
        char = char_at(text, index)
        if not (is_letter(char) or is_digit(char)):
            return index
        index += 1


def spaces_end(text: str, index: i64) -> i64:
    while is_space(char_at(text, index)):
        index += 1
    return index


def digits_end(text: str, index: i64) -> i64:
    while is_digit(char_at(text, index)):
        index += 1
    return index


def quoted_end(text: str, index: i64) -> i64:
    """The end of a string or a backticked name, or UNCLOSED."""
    quote = char_at(text, index)
    length: i64 = len(text)
    index += 1
    while index < length:
        char: i64 = ord(text[index])
        index += 1
        if char == quote:
            if char_at(text, index) != quote:
                return index
            index += 1
        elif char == BACKSLASH and quote != BACKTICK:
            index += 1
    return UNCLOSED


def string_end(text: str, index: i64) -> i64:
    """The end of a string and of those beside it, which MySQL joins; or UNCLOSED."""
    while True:
        end = quoted_end(text, index)
        index = spaces_end(text, end)
        char = char_at(text, index)
        if end == UNCLOSED or (char != QUOTE and char != DOUBLE_QUOTE):
            return end


def is_string_prefix(text: str, start: i64, end: i64, quote: i64) -> bool:
    """Whether the word `text[start:end]` belongs to the string at `quote`: x'41', _utf8 'a'."""
    first = char_at(text, start)
    if first == UNDERSCORE:
        return text[start:end].lower() in _INTRODUCERS
    small = first | LOWER_CASE
    is_tag = small == ord("x") or small == ord("b") or small == ord("n")
    return is_tag and quote == start + 1 and char_at(text, quote) == QUOTE


def number_end(text: str, start: i64) -> i64:
    """The end of an unsigned number, or `start` if it is a name such as `2nd`."""
    index = digits_end(text, start)
    char = char_at(text, index)
    has_point = char == DOT
    if has_point:
        index = digits_end(text, index + 1)
        char = char_at(text, index)
        if index == start + 1:
            return start
    if not is_letter(char):
        return index
    if char | LOWER_CASE == ord("e") and index > start:
        sign = char_at(text, index + 1)
        exponent = index + 2 if sign == PLUS or sign == MINUS else index + 1
        if is_digit(char_at(text, exponent)):
            return digits_end(text, exponent)
    if has_point:
        return index
    if index == start + 1 and char_at(text, start) == ZERO:
        return _radix_end(text, start, char)
    return start


def _radix_end(text: str, start: i64, tag: i64) -> i64:
    end = word_end(text, start)
    if end == start + 2 or (tag != ord("x") and tag != ord("b")):
        return start
    digits = "01" if tag == ord("b") else "0123456789abcdefABCDEF"
    return start if text[start + 2 : end].strip(digits) else end


def parameter_end(text: str, start: i64) -> i64:
    """The end of `?`, `%s`, `%(name)s` or `:name`, or `start` if none begins here."""
    char = char_at(text, start)
    if char == QUESTION:
        return start + 1
    before = char_at(text, start - 1)
    if is_letter(before) or is_digit(before) or before == CLOSE or before == BACKTICK:
        return start  # a%s is a remainder, and a:b a label
    following = char_at(text, start + 1)
    if char == COLON:
        return word_end(text, start + 1) if is_letter(following) and before != COLON else start
    if char != PERCENT or before == PERCENT:
        return start
    tag = start + 1
    if following == OPEN:
        name_end = word_end(text, start + 2)
        if char_at(text, name_end) != CLOSE:
            return start
        tag = name_end + 1
    ends_here = word_end(text, tag) == tag + 1 and char_at(text, tag + 1) != DOT
    return tag + 1 if char_at(text, tag) == ord("s") and ends_here else start


def code_opener_end(text: str, start: i64) -> i64:
    """The end of `/*!50700` or `/*M!`, which open code that a server may run; or `start`."""
    if char_at(text, start) != SLASH or char_at(text, start + 1) != STAR:
        return start
    bang = start + 3 if char_at(text, start + 2) == ord("M") else start + 2
    if char_at(text, bang) != BANG or is_hint(text, start):
        return start
    end = digits_end(text, bang + 1)
    return end if end - bang > 5 else bang + 1


def is_hint(text: str, start: i64) -> bool:
    """Whether the comment at `start` opens with `/*!mycat:`, `/*#mycat:` or `/**mycat:`."""
    mark = char_at(text, start + 2)
    if mark != BANG and mark != HASH and mark != STAR:
        return False
    name = spaces_end(text, start + 3)
    return char_at(text, start) == SLASH and is_word(text, name, name + 6, "mycat:")


def comment_end(text: str, start: i64) -> i64:
    """The end of a comment, `start` if none begins here, or UNCLOSED. Code is not a comment."""
    char = char_at(text, start)
    following = char_at(text, start + 1)
    if char == SLASH:
        if following != STAR or code_opener_end(text, start) > start:
            return start
        close: i64 = text.find("*/", start + 2)
        return UNCLOSED if close < 0 else close + 2
    if char == HASH or (char == MINUS and following == MINUS and char_at(text, start + 2) <= SPACE):
        newline: i64 = text.find("\n", start)
        return len(text) if newline < 0 else newline
    return start


def blank_end(text: str, index: i64) -> i64:
    """The end of any run of spaces and comments. A hint is not blank."""
    while True:
        index = spaces_end(text, index)
        char = char_at(text, index)
        if char != SLASH and char != HASH and char != MINUS:
            return index
        end = comment_end(text, index)
        if end <= index or is_hint(text, index):
            return index
        index = end


def opaque_end(text: str, index: i64, char: i64) -> i64:
    """The end of a string, quoted name or comment, else of the one character; or UNCLOSED."""
    if char == QUOTE or char == DOUBLE_QUOTE or char == BACKTICK:
        return quoted_end(text, index)
    if char == SLASH or char == HASH or char == MINUS:
        end = comment_end(text, index)
        if end != index:
            return end
    return index + 1


def literal_end(text: str, start: i64) -> i64:
    """The end of a signed number, a string, NULL or a parameter; or `start` for anything else."""
    char = char_at(text, start)
    if is_digit(char) or char == DOT:
        return number_end(text, start)
    if char == QUOTE or char == DOUBLE_QUOTE:
        end = string_end(text, start)
        return start if end == UNCLOSED else end
    if char == MINUS or char == PLUS:
        end = number_end(text, start + 1)
        return end if end > start + 1 and is_digit(char_at(text, start + 1)) else start
    if not is_letter(char):
        return parameter_end(text, start)
    word = word_end(text, start)
    if is_word(text, start, word, "null"):
        return word
    quote = spaces_end(text, word)
    if char_at(text, quote) == QUOTE and is_string_prefix(text, start, word, quote):
        end = string_end(text, quote)
        return start if end == UNCLOSED else end
    return start


def find_delimiter(text: str, index: i64, delimiter: str) -> i64:
    """Where the next `delimiter` outside strings, names and comments begins, or UNCLOSED."""
    first = char_at(delimiter, 0)
    length: i64 = len(text)
    while index < length:
        char: i64 = ord(text[index])
        if char == first and text.startswith(delimiter, index):
            return index
        index = index + 1 if char > BACKTICK else opaque_end(text, index, char)
        if index == UNCLOSED:
            break
    return UNCLOSED


def item_end(text: str, index: i64) -> i64:
    """Where an item of a list in parentheses ends, at its `,` or `)` or the end; or UNCLOSED."""
    depth: i64 = 0
    length: i64 = len(text)
    while index != UNCLOSED and index < length:
        char: i64 = ord(text[index])
        if depth == 0 and (char == COMMA or char == CLOSE):
            break
        if char == OPEN:
            depth += 1
        elif char == CLOSE:
            depth -= 1
        index = opaque_end(text, index, char)
    return index

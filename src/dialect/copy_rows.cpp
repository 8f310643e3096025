#include "dialect/copy_rows.h"

#include <algorithm>
#include <charconv>

#include "dialect/errors.h"
#include "dialect/values/binary.h"

namespace lochan::dialect {
namespace {

using model::CopyKind;

constexpr std::string_view control_characters = "\b\f\n\r\t\v", control_letters = "bfnrtv";

[[noreturn]] void fail_copy(std::string_view cause) { fail(std::format("The rows of COPY are malformed: {}.", cause)); }

// Takes what ends a field. True if it also ends the row.
bool take_field_end(std::string_view& rest, std::size_t size, char delimiter) {
  const bool ends_row = size == rest.size() || rest[size] != delimiter;
  const bool has_return = ends_row && size < rest.size() && rest[size] == '\r';
  if (has_return && !rest.substr(size).starts_with("\r\n")) fail_copy("a carriage return stands alone");
  rest.remove_prefix(std::min(size + (has_return ? 2 : 1), rest.size()));
  return ends_row;
}

}  // namespace

std::vector<bool> columns_among(std::span<const std::string> columns, std::span<const std::string> named) {
  std::vector<bool> marks(columns.size(), std::ranges::contains(named, "*"));
  for (const std::string& name : named) {
    const auto found = std::ranges::find(columns, to_lower(name), to_lower);
    if (found == columns.end() && name != "*") fail(std::format("COPY does not have a column {}.", excerpt(name)));
    if (found != columns.end()) marks[found - columns.begin()] = true;
  }
  return marks;
}

CopyWriter::CopyWriter(model::CopyFormat format) : format_(std::move(format)) {
  const std::string special =
      format_.kind == CopyKind::csv ? "\n\r" + format_.quote : std::string(control_characters) + '\\';
  for (const unsigned char c : special + format_.delimiter) is_special_[c] = true;
}

bool CopyWriter::leaves_numbers() const {
  const auto is_special = [&](unsigned char c) { return is_special_[c]; };
  return (format_.kind == CopyKind::text || format_.null.empty()) &&
         std::ranges::none_of(std::string_view("0123456789+-.: eNaInfityBC"), is_special);
}

std::string_view CopyWriter::field(std::string& buffer, std::string_view value, bool is_always_quoted,
                                   bool is_alone) const {
  const auto is_special = [&](unsigned char c) { return is_special_[c]; };
  const bool is_csv = format_.kind == CopyKind::csv;
  if (std::ranges::none_of(value, is_special) &&
      !(is_csv && (is_always_quoted || value == format_.null || (is_alone && value == "\\."))))
    return value;
  buffer = is_csv ? format_.quote : "";
  for (const char c : value) {
    if (is_csv ? c == format_.quote[0] || c == format_.escape[0] : is_special(c))
      buffer += is_csv ? format_.escape[0] : '\\';
    const std::size_t place = is_csv ? std::string_view::npos : control_characters.find(c);
    buffer += place == std::string_view::npos ? c : control_letters[place];
  }
  if (is_csv) buffer += format_.quote;
  return buffer;
}

CopyReader::CopyReader(model::CopyFormat format, std::vector<std::string> columns)
    : format_(std::move(format)),
      columns_(std::move(columns)),
      buffers_(columns_.size() + 1),
      never_null_(columns_among(columns_, format_.never_null)),
      null_if_quoted_(columns_among(columns_, format_.null_if_quoted)) {}

void CopyReader::skip_header(std::string_view& rest) {
  if (format_.kind == CopyKind::binary) {
    if (!rest.starts_with(binary_copy_start.substr(0, 15))) fail_copy("they do not begin as the binary format does");
    rest.remove_prefix(15);
    take_field(rest);
  } else if (List<std::string_view> names; format_.checks_header) {
    if (!read(rest, names) || !std::ranges::equal(names, columns_))
      fail_copy(std::format("the header is not {}", join(columns_, ", ")));
  } else if (format_.has_header) {
    std::size_t size = 0;
    while (size < rest.size() && whole_rows_in(rest.substr(0, size)) == 0)
      size = std::min(rest.find('\n', size), rest.size() - 1) + 1;
    rest.remove_prefix(size);
  }
}

std::size_t CopyReader::whole_rows_in(std::string_view bytes) const {
  std::size_t whole = 0;
  if (format_.kind == CopyKind::binary) {
    for (std::string_view rest = bytes; rest.size() >= 2; whole = bytes.size() - rest.size()) {
      for (auto count = take_number<std::int16_t>(rest); count > 0; --count) {
        const std::int64_t size = rest.size() < 4 ? INT64_MAX : std::max(take_number<std::int32_t>(rest), 0);
        if (size > std::ssize(rest)) return whole;
        rest.remove_prefix(size);
      }
    }
  } else if (format_.kind == CopyKind::text) {
    const auto is_escaped = [&](std::size_t end) {
      return (end - (bytes.substr(0, end).find_last_not_of('\\') + 1)) % 2 == 1;
    };
    std::size_t end = bytes.rfind('\n');
    while (end != std::string_view::npos && is_escaped(end)) end = bytes.rfind('\n', end - 1);
    whole = end + 1;
  } else {
    const char quote = format_.quote[0];
    const char escape = format_.escape[0];
    // Lines end only between the quoted parts.
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      const std::size_t opening = std::min(bytes.find(quote, at), bytes.size());
      if (const std::size_t end = bytes.substr(at, opening - at).rfind('\n'); end != std::string_view::npos)
        whole = at + end + 1;
      for (at = opening + 1; at < bytes.size() && bytes[at] != quote;) at += bytes[at] == escape ? 2 : 1;
    }
  }
  return whole;
}

bool CopyReader::read(std::string_view& rest, List<std::string_view>& fields) {
  fields.clear();
  if (rest.empty()) return false;
  if (format_.kind == CopyKind::binary) {
    const auto count = take_number<std::int16_t>(rest);
    if (count == -1) return false;
    for (int i = 0; i < count; ++i) fields.push_back(take_field(rest));
  } else if (format_.kind == CopyKind::csv) {
    // An older psql sends this to end a script's rows.
    if (columns_.size() > 1 && rest == "\\.\n") return false;
    if (!split_plain(rest, fields)) split_csv(rest, fields);
  } else if (rest.starts_with("\\.")) {
    return false;
  } else if (!split_plain(rest, fields)) {
    split_text(rest, fields);
  }
  if (fields.size() < columns_.size())
    fail_copy(std::format("missing data for column {}", excerpt(columns_[fields.size()])));
  if (fields.size() > columns_.size()) fail_copy("extra data after last expected column");
  return true;
}

std::string_view CopyReader::unescaped(std::string_view raw, std::size_t place) {
  std::string& text = buffers_[std::min(place, columns_.size())];
  text.clear();
  for (const char* at = raw.begin(); at != raw.end();) {
    if (const char c = *at++; c != '\\') {
      text += c;
      continue;
    }
    if (at == raw.end()) break;
    unsigned code = 0;
    const char* digits = *at == 'x' ? at + 1 : at;
    const auto [end, error] = std::from_chars(digits, std::min(at + 3, raw.end()), code, *at == 'x' ? 16 : 8);
    const std::size_t letter = control_letters.find(*at);
    text += error == std::errc()               ? static_cast<char>(code)
            : letter == std::string_view::npos ? *at
                                               : control_characters[letter];
    at = error == std::errc() ? end : at + 1;
  }
  return receive_text(text);
}

bool CopyReader::split_plain(std::string_view& rest, List<std::string_view>& fields) const {
  const std::size_t end = rest.find('\n');
  std::string_view line = rest.substr(0, end);
  const char special = format_.kind == CopyKind::csv ? format_.quote[0] : '\\';
  if (end == std::string_view::npos || !format_.never_null.empty() || line.contains(special) || line.contains('\r'))
    return false;
  rest.remove_prefix(end + 1);
  for (std::size_t size = 0; size != std::string_view::npos; line.remove_prefix(size + 1)) {
    const std::string_view field = line.substr(0, size = line.find(format_.delimiter[0]));
    if (field != format_.null) {
      fields.emplace_back(field);
    } else {
      fields.emplace_back();
    }
  }
  return true;
}

void CopyReader::split_text(std::string_view& rest, List<std::string_view>& fields) {
  const char delimiter = format_.delimiter[0];
  for (bool is_done = false; !is_done;) {
    bool has_escapes = false;
    std::size_t size = 0;
    for (; size < rest.size() && rest[size] != delimiter && rest[size] != '\n' && rest[size] != '\r'; ++size) {
      if (rest[size] != '\\') continue;
      has_escapes = true;
      if (size + 1 < rest.size()) ++size;
    }
    const std::string_view raw = rest.substr(0, size);
    fields.push_back(raw == format_.null ? std::nullopt
                                         : std::optional(has_escapes ? unescaped(raw, fields.size()) : raw));
    is_done = take_field_end(rest, size, delimiter);
  }
}

void CopyReader::split_csv(std::string_view& rest, List<std::string_view>& fields) {
  const char delimiter = format_.delimiter[0];
  const char quote = format_.quote[0];
  const char escape = format_.escape[0];
  const auto ends_field = [&](std::size_t at) {
    return at == rest.size() || rest[at] == delimiter || rest[at] == '\n' || rest[at] == '\r';
  };
  for (bool is_done = false; !is_done;) {
    const std::size_t place = std::min(fields.size(), columns_.size());
    std::size_t size = 0;
    while (!ends_field(size) && rest[size] != quote) ++size;
    std::string_view value = rest.substr(0, size);
    const bool has_quotes = !ends_field(size);
    if (has_quotes) {
      std::string& text = buffers_[place] = value;
      for (bool is_quoted = false; is_quoted || !ends_field(size); ++size) {
        if (size == rest.size()) fail_copy("unterminated CSV quoted field");
        const bool is_escape = is_quoted && rest[size] == escape && size + 1 < rest.size() &&
                               (rest[size + 1] == quote || rest[size + 1] == escape);
        if (is_escape || rest[size] != quote) {
          text += rest[is_escape ? ++size : size];
        } else {
          is_quoted = !is_quoted;
        }
      }
      value = text;
    }
    const bool is_null =
        value == format_.null && place < columns_.size() && (has_quotes ? null_if_quoted_[place] : !never_null_[place]);
    fields.push_back(is_null ? std::nullopt : std::optional(value));
    is_done = take_field_end(rest, size, delimiter);
  }
}

}  // namespace lochan::dialect

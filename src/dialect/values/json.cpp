#include "dialect/values/json.h"

#include <algorithm>
#include <charconv>

#include "dialect/errors.h"
#include "dialect/values/characters.h"
#include "dialect/values/numeric.h"

namespace lochan::dialect {
namespace {

using JsonKind = JsonValue::Kind;

// A library's parser would keep neither the digits of numbers nor the spelling of parts.
class JsonParser {
 public:
  explicit JsonParser(std::string_view text) : text_(text), rest_(text) {}

  JsonValue run() {
    JsonValue root = value(0);
    skip_spaces();
    if (!rest_.empty()) reject();
    return root;
  }

 private:
  [[noreturn]] void reject() const { fail_input("json", text_); }
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n\r"), rest_.size())); }
  bool take(std::string_view word) { return rest_.starts_with(word) && (rest_.remove_prefix(word.size()), true); }
  bool take_mark(std::string_view mark) { return skip_spaces(), take(mark); }

  void digits() {
    const std::size_t size = std::min(rest_.find_first_not_of("0123456789"), rest_.size());
    if (size == 0) reject();
    rest_.remove_prefix(size);
  }

  JsonValue value(int depth) {
    if (depth > 500) fail("The JSON nests deeper than 500 levels.");
    skip_spaces();
    const std::string_view start = rest_;
    JsonValue read;
    if (take("\"")) {
      read = {.kind = JsonKind::string, .string = string()};
    } else if (const bool is_object = take("{"); is_object || take("[")) {
      read.kind = is_object ? JsonKind::object : JsonKind::array;
      while (!take_mark(is_object ? "}" : "]")) {
        if ((!read.parts.empty() && !take(",")) || (is_object && !take_mark("\""))) reject();
        std::string key = is_object ? string() : "";
        if (is_object && !take_mark(":")) reject();
        read.parts.emplace_back(value(depth + 1)).key = std::move(key);
      }
    } else if (take("true") || take("false")) {
      read.kind = JsonKind::boolean;
    } else if (!take("null")) {
      read.kind = JsonKind::number;
      take("-");
      if (!take("0")) digits();
      if (take(".")) digits();
      if (take("e") || take("E")) take("+") || take("-"), digits();
    }
    read.raw = start.substr(0, start.size() - rest_.size());
    return read;
  }

  char32_t code_unit() {
    std::uint16_t code = 0;
    if (rest_.size() < 4 || std::from_chars(rest_.begin(), rest_.begin() + 4, code, 16).ptr != rest_.begin() + 4)
      reject();
    rest_.remove_prefix(4);
    return code;
  }

  // After its opening quote.
  std::string string() {
    std::string text;
    while (!take("\"")) {
      if (rest_.empty() || static_cast<unsigned char>(rest_[0]) < ' ') reject();
      if (take("\\u")) {
        char32_t code = code_unit();
        if (code >> 10U == 0x36 && take("\\u")) code = 0x10000 + ((code & 0x3FFU) << 10U) + (code_unit() & 0x3FFU);
        if (code == 0 || code >> 11U == 0x1B) reject();
        text += encoded({&code, 1});
        continue;
      }
      const bool is_escape = take("\\");
      const std::size_t place = is_escape && !rest_.empty() ? std::string_view("\"\\/bfnrt").find(rest_[0]) : 8;
      if (is_escape && place >= 8) reject();
      text += is_escape ? "\"\\/\b\f\n\r\t"[place] : rest_[0];
      rest_.remove_prefix(1);
    }
    return text;
  }

  std::string_view text_, rest_;
};

// With `indent`, each part has a line of its own.
void write_json(const JsonValue& value, std::string& out, bool is_binary, std::optional<int> indent = {}) {
  if (value.is_scalar()) {
    out += value.kind == JsonKind::string                ? json_string(value.string)
           : value.kind == JsonKind::number && is_binary ? Numeric::parse(value.raw).text()
                                                         : std::string(value.raw);
    return;
  }
  const bool is_object = value.kind == JsonKind::object;
  const auto deeper = indent.transform([](int spaces) { return spaces + 4; });
  out += is_object ? '{' : '[';
  for (const JsonValue& part : value.parts) {
    if (&part != value.parts.data()) out += is_binary && !indent ? ", " : ",";
    if (deeper) out.append("\n").append(*deeper, ' ');
    if (is_object) out += json_string(part.key) + (is_binary ? ": " : ":");
    write_json(part, out, is_binary, deeper);
  }
  if (indent) out.append("\n").append(*indent, ' ');
  out += is_object ? '}' : ']';
}

std::string written(const JsonValue& value, bool is_binary, std::optional<int> indent = {}) {
  std::string out;
  write_json(value, out, is_binary, indent);
  return out;
}

std::optional<std::int64_t> place_in(std::string_view step) {
  step.remove_prefix(std::min(step.find_first_not_of(" +"), step.size()));
  return parse_integer(step);
}

void edit_array(JsonValue& array, std::int64_t place, JsonEdit edit, const JsonValue& value) {
  const std::int64_t size = std::ssize(array.parts);
  if (place < 0) place += size;
  const bool is_there = place >= 0 && place < size;
  const auto at = array.parts.begin() + std::clamp<std::int64_t>(place, 0, size);
  if (edit == JsonEdit::remove) {
    if (is_there) array.parts.erase(at);
  } else if (is_there && edit <= JsonEdit::set) {
    *at = value;
  } else if (edit != JsonEdit::replace) {
    array.parts.insert(is_there && edit == JsonEdit::insert_after ? at + 1 : at, value);
  }
}

void edit_object(JsonValue& object, std::string_view key, JsonEdit edit, const JsonValue& value) {
  const bool was_there = std::erase_if(object.parts, [&](const JsonValue& part) { return part.key == key; }) > 0;
  if (was_there && edit >= JsonEdit::insert_before) fail("cannot replace existing key", "Use jsonb_set.");
  if (edit == JsonEdit::remove || (edit == JsonEdit::replace && !was_there)) return;
  object.parts.emplace_back(value).key = key;
  object.sort_members();
}

}  // namespace

JsonValue JsonValue::parse(std::string_view text) { return JsonParser(text).run(); }

JsonValue JsonValue::parse_binary(std::string_view text) {
  JsonValue root = parse(text);
  root.sort_members();
  return root;
}

std::string_view JsonValue::kind_name() const {
  return std::array{"null", "string", "number", "boolean", "array", "object"}.at(std::to_underlying(kind));
}

std::string JsonValue::binary_text() const { return written(*this, true); }
std::string JsonValue::compact_text() const { return written(*this, false); }
std::string JsonValue::pretty_text() const { return written(*this, true, 0); }

std::optional<std::string> JsonValue::as_text() const {
  if (kind == Kind::null) return std::nullopt;
  return kind == Kind::string ? string : std::string(raw);
}

// Containers go by their sizes first. Alone, an empty array comes before everything.
std::string JsonValue::sort_key() const {
  std::string out(1, static_cast<char>('1' + std::to_underlying(kind)));
  if (is_scalar()) return out + (kind == Kind::number ? Numeric::parse(raw).sort_key() : as_text().value_or("")) + '\0';
  out += std::format("{:08x}", parts.size());
  for (const JsonValue& part : parts) out += (kind == Kind::object ? part.key + '\0' : "") + part.sort_key();
  return out;
}

const JsonValue* JsonValue::member(std::string_view name) const {
  const auto found = std::ranges::find_last(parts, name, &JsonValue::key);
  return kind == Kind::object && !found.empty() ? &found.front() : nullptr;
}

const JsonValue* JsonValue::element(std::int64_t place) const {
  if (place < 0) place += std::ssize(parts);
  return kind == Kind::array && place >= 0 && place < std::ssize(parts) ? &parts[place] : nullptr;
}

const JsonValue* JsonValue::at(const List<std::string_view>& path) const {
  const JsonValue* found = this;
  for (const auto& step : path) {
    if (found == nullptr || !step) return nullptr;
    const auto place = place_in(*step);
    found = found->kind == Kind::array && place ? found->element(*place) : found->member(*step);
  }
  return found;
}

bool JsonValue::contains(const JsonValue& other, bool is_top) const {
  const auto has_element = [&](const JsonValue& wanted) {
    return std::ranges::any_of(parts, [&](const JsonValue& part) { return part.contains(wanted, false); });
  };
  if (is_top && kind == Kind::array && other.is_scalar()) return has_element(other);
  if (kind != other.kind) return false;
  if (is_scalar()) return sort_key() == other.sort_key();
  if (kind == Kind::array) return std::ranges::all_of(other.parts, has_element);
  return std::ranges::all_of(other.parts, [&](const JsonValue& wanted) {
    const JsonValue* own = member(wanted.key);
    return own != nullptr && own->contains(wanted, false);
  });
}

bool JsonValue::has_key(std::string_view name) const {
  const auto is_it = [&](const JsonValue& each) { return each.kind == Kind::string && each.string == name; };
  return kind == Kind::object ? member(name) != nullptr : is_it(*this) || std::ranges::any_of(parts, is_it);
}

void JsonValue::sort_members() {
  for (JsonValue& part : parts) part.sort_members();
  if (kind != Kind::object) return;
  std::ranges::reverse(parts);
  std::ranges::stable_sort(
      parts, {}, [](const JsonValue& part) { return std::pair(part.key.size(), std::string_view(part.key)); });
  parts.erase(std::ranges::unique(parts, {}, &JsonValue::key).begin(), parts.end());
}

void JsonValue::strip_nulls(bool in_arrays) {
  if (kind == Kind::object || in_arrays)
    std::erase_if(parts, [](const JsonValue& part) { return part.kind == Kind::null; });
  for (JsonValue& part : parts) part.strip_nulls(in_arrays);
}

std::string json_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (const std::size_t place = std::string_view("\"\\\b\f\n\r\t").find(c); place != std::string_view::npos) {
      out.append({'\\', "\"\\bfnrt"[place]});
    } else {
      static_cast<unsigned char>(c) < ' ' ? out += std::format("\\u{:04x}", c) : out += c;
    }
  }
  return out + '"';
}

JsonValue concatenated(JsonValue a, JsonValue b) {
  JsonValue both{.kind = a.kind == JsonKind::object && b.kind == JsonKind::object ? JsonKind::object : JsonKind::array};
  for (JsonValue* side : {&a, &b}) {
    if (side->kind == both.kind) {
      std::ranges::move(side->parts, std::back_inserter(both.parts));
    } else {
      both.parts.push_back(std::move(*side));
    }
  }
  both.sort_members();
  return both;
}

void edit_json(JsonValue& root, const List<std::string_view>& path, JsonEdit edit, const JsonValue& value) {
  if (root.is_scalar()) fail("cannot change a path in a scalar");
  if (has_null(path)) fail("a path element is null");
  if (path.empty()) return;
  auto* parent = const_cast<JsonValue*>(root.at({path.begin(), path.end() - 1}));
  if (parent == nullptr || parent->is_scalar()) return;
  if (parent->kind == JsonKind::object) return edit_object(*parent, *path.back(), edit, value);
  const auto place = place_in(*path.back());
  if (!place) fail(std::format("path element {} is not an integer", excerpt(*path.back())));
  edit_array(*parent, *place, edit, value);
}

}  // namespace lochan::dialect

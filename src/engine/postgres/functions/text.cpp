// Functions of text and bytes.
#include <zlib.h>

#include "dialect/values/binary.h"
#include "dialect/values/characters.h"
#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

std::int32_t length_of(Text text) { return static_cast<std::int32_t>(character_count(text)); }

std::string overlaid(Text text, Text other, std::int32_t start, std::int32_t count, bool is_text) {
  if (start <= 0) dialect::fail("negative substring length not allowed");
  return std::string(dialect::part_of(text, 1, start - 1, is_text))
      .append(other)
      .append(dialect::part_of(text, std::int64_t{start} + count, {}, is_text));
}

Text stripped_bytes(Text bytes, Text unwanted, bool at_start, bool at_end) {
  if (at_start) bytes.remove_prefix(std::min(bytes.find_first_not_of(unwanted), bytes.size()));
  return at_end ? bytes.substr(0, bytes.find_last_not_of(unwanted) + 1) : bytes;
}

void require_utf8_name(Text encoding) {
  if (to_lower(encoding) != "utf8" && to_lower(encoding) != "utf-8") dialect::refuse("An encoding other than UTF8");
}

std::string joined_texts(Text separator, const List<Text>& parts) {
  std::string out;
  bool is_first = true;
  for (const auto& part : parts) {
    if (part) out.append(std::exchange(is_first, false) ? "" : separator).append(*part);
  }
  return out;
}

template <typename Part, typename Whole>
optional<Whole> joined_pairs(const List<Part>& parts, const List<Part>& separators) {
  optional<Whole> out;
  for (const auto& [part, separator] : std::views::zip(parts, separators)) {
    if (part) (out ? out->append(separator.value_or(Part())) : out.emplace()).append(*part);
  }
  return out;
}

List<Text> split_with_null(optional<Text> text, optional<Text> separator, optional<Text> null) {
  List<Text> parts;
  for (const Text part : dialect::split_text(*text, separator))
    parts.push_back(part == null ? std::nullopt : optional(part));
  return parts;
}

void add_text_parts(Functions& all) {
  using dialect::part_of;
  all.add("substr substring", [](Text text, std::int32_t start) { return part_of(text, start, {}, true); });
  all.add("substr substring",
          [](Text text, std::int32_t start, std::int32_t count) { return part_of(text, start, count, true); });
  all.add("left", [](Text text, std::int32_t count) {
    return text.substr(0,
                       dialect::offset_of_character(text, count < 0 ? std::int64_t{count} + length_of(text) : count));
  });
  all.add("right", [](Text text, std::int32_t count) {
    return text.substr(dialect::offset_of_character(text, count < 0 ? -count + 0LL : length_of(text) - count));
  });
  all.add("overlay", [](Text text, Text other, std::int32_t start) {
    return overlaid(text, other, start, length_of(other), true);
  });
  all.add("overlay", [](Text text, Text other, std::int32_t start, std::int32_t count) {
    return overlaid(text, other, start, count, true);
  });
  all.add("split_part", [](Text text, Text separator, std::int32_t place) {
    if (place == 0) dialect::fail("field position must not be zero");
    const std::vector<Text> parts = dialect::split_text(text, separator);
    const std::int64_t index = place > 0 ? place - 1 : std::ssize(parts) + place;
    return index >= 0 && index < std::ssize(parts) ? parts[index] : Text();
  });
  for (const auto& [name, at_start, at_end] :
       {std::tuple("btrim", true, true), {"ltrim", true, false}, {"rtrim", false, true}}) {
    all.add(name, [=](Text text) { return dialect::stripped(text, " ", at_start, at_end); });
    all.add(name, [=](Text text, Text unwanted) { return dialect::stripped(text, unwanted, at_start, at_end); });
    all.add(name,
            [=](Bytes bytes, Bytes unwanted) { return Bytes{stripped_bytes(bytes, unwanted, at_start, at_end)}; });
  }
  for (const char* name : {"string_to_array", "string_to_table"}) {
    all.add(name, [](Text text, optional<Text> separator) { return split_with_null(text, separator, {}); });
    all.add(name, [](Text text, optional<Text> separator, optional<Text> null) {
      return split_with_null(text, separator, null);
    });
  }
  all.mark_sets("string_to_table");
}

void add_text_changes(Functions& all) {
  all.add("lower casefold", [](Text text) { return dialect::lower_case(text); });
  all.add("upper", [](Text text) { return dialect::upper_case(text); });
  all.add("initcap", dialect::capitalised);
  all.add("translate", dialect::translated);
  all.native("replace", "text text text", "replace");
  all.add("reverse", [](Text text) {
    std::u32string characters = dialect::decoded(text);
    std::ranges::reverse(characters);
    return dialect::encoded(characters);
  });
  all.add("repeat", [](Text text, std::int32_t count) {
    dialect::check_text_size(std::ssize(text) * count);
    std::string out;
    for (; count > 0 && !text.empty(); --count) out += text;
    return out;
  });
  for (const bool at_start : {true, false}) {
    all.add(at_start ? "lpad" : "rpad",
            [=](Text text, std::int32_t length) { return dialect::padded(text, length, " ", at_start); });
    all.add(at_start ? "lpad" : "rpad", [=](Text text, std::int32_t length, Text filling) {
      return dialect::padded(text, length, filling, at_start);
    });
  }
  all.native("normalize", "text", "nfc_normalize");
  all.add("quote_ident", dialect::quoted_name);
  all.build("quote_literal", "any", [](Binder& binder, Formulas& given) {
    return binder.apply("quote_literal", dialect::quoted_literal, std::move(given[0]));
  });
  all.build("quote_nullable", "any", [](Binder& binder, Formulas& given) {
    return binder.apply(
        "quote_nullable", [](optional<Text> text) { return text ? dialect::quoted_literal(*text) : "NULL"; },
        std::move(given[0]));
  });
  all.add("parse_ident", dialect::parse_dotted_name);
}

void add_concatenation(Functions& all) {
  all.form("concat", 1, [](Binder& binder, Formulas& given) {
    return binder.apply("concat", joined_texts, constant(dd::Value("")), texts_of(binder, given));
  });
  all.form("concat_ws", 1, [](Binder& binder, Formulas& given) {
    return binder.apply("concat", joined_texts, std::move(given[0]), texts_of(binder, std::span(given).subspan(1)));
  });
  all.form("format", 1, [](Binder& binder, Formulas& given) {
    return binder.apply("format", dialect::format_text, std::move(given[0]),
                        texts_of(binder, std::span(given).subspan(1)));
  });
  all.native("||", "bytea bytea", "||");
  const Build as_texts = [](Binder& binder, Formulas& given) {
    // A view shows jsonb as json, and whoever made it means to merge.
    if (type_of(given[0]) == Oid::json) dialect::refuse("|| after a json value", "Cast it to jsonb or to text.");
    return binder.native(
        "||", formulas(binder.cast(std::move(given[0]), Oid::text), binder.cast(std::move(given[1]), Oid::text)));
  };
  for (const char* types : {"text text", "text any", "any text"}) all.build("||", types, as_texts);
  // The engine's string_agg would take bytes for their text.
  all.form("joined", 1, [](Binder& binder, Formulas& given) {
    if (type_of(given[0]) == Oid::bytea)
      dialect::refuse("string_agg of bytea with a bare separator", "Cast the separator to bytea.");
    return binder.cast(std::move(given[0]), Oid::text);
  });
  all.form("joined+pairs", 1, [](Binder& binder, Formulas& given) {
    return binder.let(std::move(given), [&](Formulas own) {
      const auto side = [&](std::int64_t place) {
        return binder.each(own[0]->Copy(), [&](Formula pair) {
          return binder.native("struct_extract_at", formulas(std::move(pair), constant(dd::Value::BIGINT(place))));
        });
      };
      Formulas sides = formulas(side(1), side(2));
      const bool are_bytes = type_of(sides[0]).base == Oid::bytea || type_of(sides[1]).base == Oid::bytea;
      return binder.apply(are_bytes ? kernel("joined", joined_pairs<Bytes, NewBytes>)
                                    : kernel("joined", joined_pairs<Text, std::string>),
                          std::move(sides));
    });
  });
}

void add_byte_functions(Functions& all) {
  const auto size_of = [](Text bytes) { return static_cast<std::int32_t>(bytes.size()); };
  const auto byte_at = [](Text bytes, std::int64_t place) {
    if (place < 0 || place >= std::ssize(bytes)) dialect::fail_range("index");
    return static_cast<unsigned char>(bytes[place]);
  };
  all.add("octet_length", size_of);
  all.add("octet_length", [=](Padded text) { return size_of(text); });
  all.add("length octet_length", [=](Bytes bytes) { return size_of(bytes); });
  all.add("bit_length", [=](Text text) { return 8 * size_of(text); });
  all.add("bit_length", [=](Bytes bytes) { return 8 * size_of(bytes); });
  all.add("bit_count", [](Bytes bytes) {
    return std::ranges::fold_left(bytes, std::int64_t{},
                                  [](std::int64_t sum, unsigned char c) { return sum + std::popcount(c); });
  });
  all.add("get_byte", [=](Bytes bytes, std::int32_t place) { return std::int32_t{byte_at(bytes, place)}; });
  all.add("get_bit", [=](Bytes bytes, std::int64_t place) { return (byte_at(bytes, place >> 3) >> (place & 7)) & 1; });
  all.add("position", [](Bytes bytes, Bytes wanted) { return static_cast<std::int32_t>(bytes.find(wanted) + 1); });
  all.add("substr substring",
          [](Bytes bytes, std::int32_t start) { return Bytes{dialect::part_of(bytes, start, {}, false)}; });
  all.add("substr substring", [](Bytes bytes, std::int32_t start, std::int32_t count) {
    return Bytes{dialect::part_of(bytes, start, count, false)};
  });
  all.add("overlay", [=](Bytes bytes, Bytes other, std::int32_t start) {
    return NewBytes{overlaid(bytes, other, start, size_of(other), false)};
  });
  all.add("overlay", [](Bytes bytes, Bytes other, std::int32_t start, std::int32_t count) {
    return NewBytes{overlaid(bytes, other, start, count, false)};
  });
  all.add("reverse", [](Bytes bytes) { return NewBytes{{bytes.rbegin(), bytes.rend()}}; });
  all.add("encode", [](Bytes bytes, Text form) { return dialect::encode_bytes(bytes, form); });
  all.add("decode", [](Text text, Text form) { return NewBytes{dialect::decode_bytes(text, form)}; });
  all.add("convert_to", [](Text text, Text encoding) { return require_utf8_name(encoding), Bytes{text}; });
  all.add("convert_from",
          [](Bytes bytes, Text encoding) { return require_utf8_name(encoding), dialect::receive_text(bytes); });
  all.native("md5", "text", "md5");
  all.native("md5", "bytea", "md5");
  for (const char* name : {"sha224", "sha256", "sha384", "sha512"})
    all.add(name, [name](Bytes bytes) { return NewBytes{dialect::digest(name, bytes)}; });
  all.add("set_byte", [=](Bytes bytes, std::int32_t place, std::int32_t value) {
    NewBytes changed{std::string(bytes)};
    byte_at(bytes, place);
    changed[place] = static_cast<char>(value);
    return changed;
  });
  all.add("set_bit", [=](Bytes bytes, std::int64_t place, std::int32_t value) {
    if (value != 0 && value != 1) dialect::fail("new bit must be 0 or 1");
    NewBytes changed{std::string(bytes)};
    const int others = byte_at(bytes, place >> 3) & ~(1 << (place & 7));
    changed[place >> 3] = static_cast<char>(others | (value << (place & 7)));
    return changed;
  });
  all.add("crc32", [](Bytes bytes) {
    return static_cast<std::int64_t>(crc32_z(0, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()));
  });
}

}  // namespace

void add_text_functions(Functions& all) {
  all.native("length char_length character_length", "text", "length", Oid::int4);
  all.native("strpos position", "text text", "strpos", Oid::int4);
  all.native("starts_with ^@", "text text", "starts_with");
  all.native("ascii", "text", "ascii");
  all.add("chr", [](std::int32_t code) {
    const auto character = static_cast<char32_t>(code);
    if (code <= 0 || code > 0x10FFFF || character >> 11U == 0x1B)
      dialect::fail(std::format("{} is not the code of a character.", code));
    return dialect::encoded({&character, 1});
  });
  add_text_parts(all);
  add_text_changes(all);
  add_concatenation(all);
  add_byte_functions(all);
}

}  // namespace lochan::engine::pg

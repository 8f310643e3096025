#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lochan::parquet {

inline void append_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) out += static_cast<char>(value | 0x80U);
  out += static_cast<char>(value);
}

// One struct in Thrift's compact protocol. Fields must come in the order of their ids, at most 15 apart.
class Struct {
 public:
  enum class Of : std::uint8_t { yes = 1, no = 2, i32 = 5, i64 = 6, text = 8, list = 9, structure = 12 };

  Struct& flag(int id, bool value) { return start(id, value ? Of::yes : Of::no); }
  Struct& i32(int id, std::int64_t value) { return start(id, Of::i32).raw(number(value)); }
  Struct& i64(int id, std::int64_t value) { return start(id, Of::i64).raw(number(value)); }
  Struct& text(int id, std::string_view value) { return start(id, Of::text).raw(sized(value)); }
  Struct& marker(int id) { return child(id, Struct()); }
  Struct& child(int id, const Struct& value) { return start(id, Of::structure).raw(value.bytes()); }
  // `items` are the encoded items, one after the other.
  Struct& list(int id, Of type, std::size_t count, std::string_view items) {
    start(id, Of::list).out_ +=
        static_cast<char>((std::min<std::size_t>(count, 15) << 4U) | static_cast<unsigned>(type));
    if (count >= 15) append_varint(out_, count);
    return raw(items);
  }
  [[nodiscard]] std::string bytes() const { return out_ + '\0'; }

  static std::string number(std::int64_t value) {
    std::string out;
    append_varint(out, (static_cast<std::uint64_t>(value) << 1U) ^ static_cast<std::uint64_t>(value >> 63));
    return out;
  }
  static std::string sized(std::string_view value) {
    std::string out;
    append_varint(out, value.size());
    return out.append(value);
  }

 private:
  Struct& start(int id, Of type) {
    out_ += static_cast<char>(((id - last_id_) << 4) | static_cast<int>(type));
    last_id_ = id;
    return *this;
  }
  Struct& raw(std::string_view bytes) {
    out_ += bytes;
    return *this;
  }

  std::string out_;
  int last_id_ = 0;
};

}  // namespace lochan::parquet

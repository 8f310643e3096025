#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "storage/mounts.h"
#include "storage/s3_signing.h"

namespace lochan::storage {
namespace {

// A bucket in which every object has the same bytes.
class Bucket final : public Store {
 public:
  static constexpr std::size_t object_bytes = 3'000'001;
  static char byte_at(std::uint64_t offset) { return static_cast<char>(offset % 251); }
  static inline int requests = 0;

  std::unique_ptr<Reader> open(const std::string& /*uri*/) override {
    ++requests;
    return std::make_unique<Object>();
  }
  std::unique_ptr<Writer> create(const std::string& /*uri*/, Durability /*durability*/) override { return nullptr; }
  bool exists(const std::string& /*uri*/) override { return true; }
  std::vector<ObjectInfo> list(const std::string& /*folder*/, Depth /*depth*/) override { return {}; }
  void discard(const std::string& /*uri*/) noexcept override {}
  void discard_below(const std::string& /*prefix*/) noexcept override {}

 private:
  struct Object final : Reader {
    [[nodiscard]] std::uint64_t size() const override { return object_bytes; }
    std::size_t read_at(std::uint64_t offset, std::span<char> buffer) override {
      ++requests;
      for (char& each : buffer) each = byte_at(offset++);
      return buffer.size();
    }
  };
};

std::shared_ptr<Store> connect(const Place& /*place*/) { return std::make_shared<Bucket>(); }

TEST(Mounts, RandomRangesComeThroughASmallCacheUnchanged) {
  Mounts store(local_store(), 1U << 20U, connect);
  store.mount({.root = "s3://b"});
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const std::uint64_t offset = random() % (Bucket::object_bytes + 10);
    std::string bytes(random() % 700'000, '\0');
    bytes.resize(store.open("s3://b/managed/t/f")->read_at(offset, bytes));
    ASSERT_TRUE(bytes.empty() || offset + bytes.size() <= Bucket::object_bytes);
    for (std::size_t i = 0; i < bytes.size(); i += 97)
      ASSERT_EQ(bytes[i], Bucket::byte_at(offset + i)) << "seed " << seed;
  }
}

TEST(Mounts, OnlyTablesFilesAreCached) {
  Mounts store(local_store(), 8U << 20U, connect);
  store.mount({.root = "s3://b"});
  const auto requests_for = [&](const std::string& uri) {
    Bucket::requests = 0;
    EXPECT_EQ(store.read(uri).size(), Bucket::object_bytes);
    return Bucket::requests;
  };
  EXPECT_EQ(requests_for("s3://b/managed/t/f"), 2);
  EXPECT_EQ(requests_for("s3://b/managed/t/f"), 0);
  EXPECT_EQ(requests_for("s3://b/raw/f") + requests_for("s3://b/raw/f"), 4);
  EXPECT_THROW(store.open("s3://bb/managed/t/f"), Error);
}

TEST(Store, OnlyOneSpellingIsBelowAFolder) {
  EXPECT_TRUE(is_below("s3://b/t/data/a..b", "s3://b/t"));
  for (const char* uri :
       {"s3://b/t", "s3://b/t2/f", "s3://b/t/../u/f", "s3://b/t//f", "s3://b/t/./f", "s3://b/t/..", "s3://b/t/a\\b"}) {
    EXPECT_FALSE(is_below(uri, "s3://b/t")) << uri;
  }
}

// The listing among the examples in Amazon's guide to Signature Version 4.
TEST(Signing, MatchesThePublishedExample) {
  const Place place{.root = "s3://examplebucket",
                    .options = {{"s3.endpoint", "https://s3.amazonaws.com"},
                                {"s3.access-key-id", "AKIAIOSFODNN7EXAMPLE"},
                                {"s3.secret-access-key", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"}}};
  S3Request request(place, "GET", "https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J");
  request.headers["x-amz-content-sha256"] = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
  const auto headers = signed_headers(place, request, parse_iso("2013-05-24T00:00:00Z").value_or(Time()));
  EXPECT_TRUE(
      headers.at("authorization").ends_with("34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
  EXPECT_THROW(S3Request(place, "GET", "https://s3.amazonaws.com/examplebucket2/f"), Error);
}

}  // namespace
}  // namespace lochan::storage

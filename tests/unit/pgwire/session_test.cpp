#include "pgwire/session.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>
#include <random>

#include "base/codec.h"
#include "base/text.h"
#include "base/variables.h"
#include "dialect/values/binary.h"

namespace lochan::pgwire {
namespace {

// A client that has said all that it will, and a backend whose every query has three rows.
class Conversation final : public Link, public Backend {
 public:
  explicit Conversation(std::string said) : said_(std::move(said)) {
    CancelKeys keys;
    Session(*this, *this, keys).run();
  }

  void read(std::span<char> buffer) override {
    if (buffer.size() > said_.size()) throw Error(ErrorKind::unreachable, "The client has left.");
    std::ranges::copy(said_.substr(0, buffer.size()), buffer.begin());
    said_.erase(0, buffer.size());
  }
  void write(std::string_view bytes) override { heard_ += bytes; }
  bool offer_tls() override { return false; }
  [[nodiscard]] bool is_private() const override { return true; }
  [[nodiscard]] bool has_left() const override { return false; }
  void end_handshake() override {}

  std::string sign_in(const std::string& /*user*/, const std::string& password, const std::string& database) override {
    if (password != "token") throw Error(ErrorKind::unauthenticated, "No.");
    is_signed_in_ = true;
    return database;
  }

  Answer run(const std::string& sql, const model::PostgresClient& client, Reader reader) override {
    EXPECT_TRUE(is_signed_in_);
    last_sql = sql;
    steps += client.only_describes ? "" : "run ";
    while (client.copy && client.may_write && !client.only_describes && reader.take_copied()) steps += "rows ";
    parameters.push_back(encode(client.parameters));
    const std::string row = Message('D').number<std::uint16_t>(0).framed();
    return {.columns = std::vector<model::PostgresColumn>(),
            .read = [rows = row + row + row](std::span<char> buffer) mutable {
              std::ranges::copy(rows, buffer.begin());
              return std::exchange(rows, {}).size();
            }};
  }

  void begin() override { steps += "begin "; }
  void commit(bool /*is_serializable*/) override { steps += "commit "; }
  void roll_back() override { steps += "rollback "; }
  void add_savepoint() override { steps += "savepoint "; }
  void keep_savepoints(std::size_t count) override { steps += std::format("keep {} ", count); }
  void roll_back_to(std::size_t savepoint) override { steps += std::format("to {} ", savepoint); }

  // Those of the server's messages after it was first ready. Throws unless they are whole.
  [[nodiscard]] std::string kinds() const {
    std::string all;
    for (Fields rest(heard_ == "N" ? "" : std::string_view(heard_)); !rest.rest().empty();
         rest.bytes(rest.number<std::uint32_t>() - 4))
      all += rest.number<char>();
    return all.substr(all.find('Z') + 1);
  }

  std::vector<Json> parameters;
  std::string steps, last_sql;

 private:
  std::string said_, heard_;
  bool is_signed_in_ = false;
};

std::string greeting() {
  return Message(0).number(3 << 16).text("user").text("u").text("database").text("d").text("").framed().substr(1) +
         Message('p').text("token").framed();
}

std::string bound(std::uint32_t oid, const std::string& hex) {
  const std::string value = *from_hex(hex);
  return Message('P').text("").text("SELECT $1").number<std::int16_t>(1).number(oid).framed() +
         Message('B')
             .text("p")
             .text("")
             .number(0x10001)
             .number<std::int16_t>(1)
             .number(static_cast<int>(value.size()))
             .bytes(value)
             .number<std::int16_t>(0)
             .framed();
}

std::string fetched(int rows) { return Message('E').text("p").number(rows).framed(); }
std::string asked(std::string_view sql) { return Message('Q').text(sql).framed(); }
std::string synced() { return Message('S').framed(); }

TEST(PostgresSession, APortalGivesItsRowsInParts) {
  const Conversation talk(greeting() + bound(23, "00000007") + fetched(2) + fetched(2) + synced());
  EXPECT_EQ(talk.kinds(), "12DDsDCZ");
  EXPECT_THAT(talk.parameters, testing::ElementsAre(Json::array({{{"oid", 23}, {"text", "7"}}})));
}

TEST(PostgresSession, AfterAnErrorNothingRunsUntilSync) {
  const Conversation talk(greeting() + bound(23, "07") + fetched(0) + asked("SELECT 1") + synced() + asked(" ; "));
  EXPECT_EQ(talk.kinds(), "1EZIZ");
  EXPECT_TRUE(talk.parameters.empty());
}

TEST(PostgresSession, AMessageOrBatchIsOneTransaction) {
  const auto steps_of = [](const std::string& said) { return Conversation(greeting() + said).steps; };
  const std::string once = bound(23, "00000007") + fetched(0) + Message('C').bytes("P").text("p").framed();
  EXPECT_EQ(steps_of(asked("DELETE FROM t")), "run ");
  EXPECT_EQ(steps_of(asked("SELECT 1; RESET ALL")), "run ");
  EXPECT_EQ(steps_of(asked("DELETE FROM t; DELETE FROM u")), "begin run run commit ");
  EXPECT_EQ(steps_of(asked("DELETE FROM t; SET role = a")), "begin run rollback ");
  EXPECT_EQ(steps_of(asked("DELETE FROM t; BEGIN; SAVEPOINT a; SAVEPOINT b; ROLLBACK TO a; RELEASE a")),
            "begin run savepoint savepoint to 0 keep 0 ");
  EXPECT_EQ(steps_of(once + synced()), "run ");
  EXPECT_EQ(steps_of(once + once + synced()), "begin run run commit ");
}

TEST(PostgresSession, TheRowsOfABatchAreInsertedTogether) {
  const auto row = [](std::string_view value) {
    return Message('B')
               .text("")
               .text("")
               .number(1)
               .number(static_cast<int>(value.size()))
               .bytes(value)
               .number<std::int16_t>(0)
               .framed() +
           Message('E').text("").number(0).framed();
  };
  const std::string parse =
      Message('P').text("").text("INSERT INTO t VALUES ($1, '$1') -- )").number<std::int16_t>(0).framed();
  const Conversation talk(greeting() + parse + row("a") + row("b") + row("c") + synced());
  EXPECT_EQ(talk.kinds(), "12C2C2CZ");
  EXPECT_EQ(talk.steps, "begin run commit ");
  EXPECT_EQ(talk.last_sql, "INSERT INTO t VALUES ($1, '$1'), ($2, '$1'), ($3, '$1')");
}

TEST(PostgresSession, AHugeMessageIsRefusedUnread) {
  EXPECT_EQ(Conversation(greeting() + "Q\x7f\xff\xff\xff" + asked("SELECT 1")).kinds(), "E");
}

TEST(PostgresSession, BinaryNumericsKeepTheirDigits) {
  EXPECT_EQ(dialect::text_of_binary(dialect::Oid::numeric, *from_hex("0001fffe400000060064")), "-0.000001");
  EXPECT_EQ(dialect::text_of_binary(dialect::Oid::numeric, *from_hex("00010002000000010005")), "500000000.0");
}

TEST(PostgresSession, DamagedConversationsGetWholeAnswers) {
  const std::array parts{
      bound(1700, "0002000000000002000c1388") + fetched(1),
      bound(1185, "0000000100000000000004a00000000100000001000000080000000000000001") +
          Message('D').bytes("P").text("p").framed(),
      bound(1082, "00000100") + Message('D').bytes("S").text("").framed() + Message('C').bytes("P").text("p").framed(),
      synced(),
      asked(R"(COPY a.b (c, "d") FROM STDIN WITH (FORMAT csv, HEADER, FORCE_NULL (c), QUOTE '|'))") +
          Message('d').bytes("1,2\n").framed() + Message('c').framed(),
      asked("COPY (SELECT (1)) TO STDOUT CSV DELIMITER AS ';' FORCE QUOTE *; BEGIN; SAVEPOINT x; CREATE TEMP TABLE t "
            "(a int)"),
      asked(
          R"(BEGIN READ ONLY; DECLARE c CURSOR WITH HOLD FOR SELECT $a$;$a$, E'\'' /* /* */ */; FETCH 2 FROM c; CLOSE c; END)"),
      asked(
          "SET a.b TO 'c', d; SHOW a.b; RESET ALL; SET LOCAL statement_timeout = '1s'; DEALLOCATE ALL; ROLLBACK TO x"),
      asked("WITH a AS (SELECT 1 OPERATOR(pg_catalog.+) 2) INSERT INTO t FROM a -- x\n; SHOW ALL")};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases in every run.
  std::size_t ran = 0;
  for (auto round = parse_integer(variable("LOCHAN_FUZZ_ROUNDS").value_or("10000")).value_or(0); round > 0; --round) {
    std::string said = greeting();
    for (int count = 0; count < 6; ++count) said += parts.at(random() % parts.size());
    for (auto count = random() % 5; count > 0; --count) {
      const char other = random() % 2 == 0 ? static_cast<char>(random()) : said[random() % said.size()];
      said[random() % said.size()] = other;
    }
    const Conversation talk(said);
    ASSERT_NO_THROW(std::ignore = talk.kinds()) << to_hex(said);
    ran += talk.parameters.size();
  }
  EXPECT_GT(ran, 0U);
}

}  // namespace
}  // namespace lochan::pgwire

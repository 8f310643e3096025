#include "project/cron.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/error.h"

namespace lochan::project {
namespace {

using testing::ElementsAre;

std::vector<std::string> firings(std::string_view cron, const std::string& zone, const std::string& from, int count) {
  const Schedule schedule(cron, zone);
  std::vector<std::string> texts;
  for (Time time = parse_iso(from + ":00Z").value_or(Time()); std::ssize(texts) < count;) {
    const std::string text = schedule.local_text(time = schedule.next_after(time));
    texts.push_back(text.substr(5, 11) + text.substr(19));
  }
  return texts;
}

TEST(Cron, AFixedHourFiresOnceWhenTheClocksChange) {
  EXPECT_THAT(firings("30 2 * * *", "Europe/Berlin", "2027-03-27T00:00", 3),
              ElementsAre("03-27T02:30+01:00", "03-28T03:00+02:00", "03-29T02:30+02:00"));
  EXPECT_THAT(firings("30 2 * * *", "Europe/Berlin", "2027-10-30T12:00", 2),
              ElementsAre("10-31T02:30+02:00", "11-01T02:30+01:00"));
  EXPECT_THAT(firings("*/20 2,3 * * *", "Europe/Berlin", "2027-03-28T00:00", 2),
              ElementsAre("03-28T03:00+02:00", "03-28T03:20+02:00"));
  EXPECT_THAT(firings("0 6,10 * * *", "Europe/Berlin", "2027-03-27T00:00", 6),
              ElementsAre("03-27T06:00+01:00", "03-27T10:00+01:00", "03-28T06:00+02:00", "03-28T10:00+02:00",
                          "03-29T06:00+02:00", "03-29T10:00+02:00"));
}

TEST(Cron, AStarredHourFollowsRealTime) {
  EXPECT_THAT(firings("30 * * * *", "Europe/Berlin", "2027-10-31T00:00", 3),
              ElementsAre("10-31T02:30+02:00", "10-31T02:30+01:00", "10-31T03:30+01:00"));
  EXPECT_THAT(firings("30 */2 * * *", "Europe/Berlin", "2027-03-27T23:00", 2),
              ElementsAre("03-28T00:30+01:00", "03-28T04:30+02:00"));
}

TEST(Cron, ReadsEveryForm) {
  const auto days = [](std::string_view cron) {
    std::string all;
    for (const std::string& text : firings(cron, "UTC", "2027-01-01T00:00", 4)) all += text.substr(0, 11) + ' ';
    return all;
  };
  EXPECT_EQ(days("5/20 0 * * *"), "01-01T00:05 01-01T00:25 01-01T00:45 01-02T00:05 ");
  EXPECT_EQ(days("0 0 * * FRI-sun"), "01-02T00:00 01-03T00:00 01-08T00:00 01-09T00:00 ");
  EXPECT_EQ(days("0 0 13 jan-feb mon"), "01-04T00:00 01-11T00:00 01-13T00:00 01-18T00:00 ");
  EXPECT_EQ(days("0 0 */2 * mon"), days("0 0 * * 1"));
  EXPECT_EQ(days("0 0 */2 * *"), "01-03T00:00 01-05T00:00 01-07T00:00 01-09T00:00 ");
  EXPECT_EQ(days(" @weekly "), days("0 0 * * 7"));
}

TEST(Cron, RefusesWhatItCannotFollow) {
  for (const char* cron : {"", "* * * *", "* * * * * *", "60 * * * *", "5-1 * * * *", "*/0 * * * *", "1,,2 * * * *",
                           "-1 * * * *", "*-3 * * * *", "* * 0 * *", "* * * ebm *", "0 0 31 4,6 *", "@reboot",
                           "* * L * *", "*/99999999999999999999 * * * *"}) {
    EXPECT_THROW(Schedule(cron, "UTC"), Error) << cron;
  }
  EXPECT_THROW(Schedule("@daily", "Mars/Olympus"), Error);
}

TEST(Cron, AnyTextIsRefusedOrMovesForward) {
  const std::vector<std::string> atoms{"*",   "*",   "*",   "*",   "1",   "2", "0", "7", "29",
                                       "*/3", "2-5", "1,9", "sun", "feb", "/", "-", ",", "\xff"};
  const std::vector<std::string> zones{"UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago",
                                       "Asia/Kathmandu"};
  int followed = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    std::string cron;
    for (int part = 0; part < 5; ++part) cron += atoms[random() % atoms.size()] + (random() % 20 == 0 ? "" : " ");
    try {
      const Schedule schedule(cron, zones[random() % zones.size()]);
      const Time from{std::chrono::seconds(1'800'000'000 + (random() % 100'000'000))};
      const Time next = schedule.next_after(from);
      ASSERT_GT(next, from) << cron;
      ASSERT_EQ(schedule.next_after(from + ((next - from) / 2)), next) << cron;
      ASSERT_EQ(schedule.next_after(next - Time::duration(1)), next) << cron;
      ++followed;
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::invalid);
    }
  }
  EXPECT_GT(followed, 100);
}

}  // namespace
}  // namespace lochan::project

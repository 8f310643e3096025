#include "protocol/webhook.h"

#include <gtest/gtest.h>

#include "base/error.h"

// The rule alone. Nothing here resolves a name or connects.
namespace lochan::protocol {
namespace {

using Names = std::vector<std::string>;

bool may_post(const std::string& url, const Names& addresses, const Names& listed = {}) {
  return refusal_of(Destination::of(url), addresses, listed).empty();
}

constexpr const char* hook = "https://Hooks.Example.com/x";

TEST(Webhook, GoesToPublicAddressesOverHttpsOnly) {
  EXPECT_TRUE(may_post(hook, {"8.8.8.8", "172.32.0.1", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"}));
  EXPECT_FALSE(may_post("http://hooks.example.com/x", {"8.8.8.8"}));
  EXPECT_FALSE(may_post("https://hooks.example.com:8443/x", {"8.8.8.8"}));
}

TEST(Webhook, APrivateAddressNeedsItsHostListed) {
  for (const char* address :
       {"10.0.0.1", "172.31.255.255", "192.168.1.1", "100.64.0.1", "fd12::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"}) {
    EXPECT_FALSE(may_post(hook, {"8.8.8.8", address})) << address;
    EXPECT_TRUE(may_post("http://hooks.example.com:81", {address}, {"*.example.com"})) << address;
  }
  for (const char* url : {"http://example.com", "http://badexample.com", "http://a.example.com@other.example"})
    EXPECT_FALSE(may_post(url, {"10.0.0.1"}, {"*.example.com"})) << url;
}

TEST(Webhook, LinkLocalAndMetadataAddressesAreNeverAllowed) {
  for (const char* address : {"169.254.169.254", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe",
                              "2002:a9fe:a9fe::", "fe80::1", "fe80::1%eth0", "fd00:ec2::254", "100.100.100.200",
                              "168.63.129.16", "0.0.0.0", "::", "255.255.255.255", "ff02::1"}) {
    EXPECT_FALSE(may_post(hook, {address}, {"hooks.example.com", "localhost", address})) << address;
  }
}

TEST(Webhook, LoopbackIsReachedOnlyAsLocalhost) {
  EXPECT_TRUE(may_post("http://localhost:81", {"127.0.0.1", "::1"}, {"localhost"}));
  EXPECT_FALSE(may_post("https://localhost", {"127.0.0.1"}));
  EXPECT_FALSE(may_post(hook, {"127.8.0.1"}, {"hooks.example.com", "localhost"}));
  EXPECT_FALSE(may_post("http://[::1]", {"::1"}, {"::1"}));
}

TEST(Webhook, OtherUrlsAreRefused) {
  for (const char* url : {"", "example.com", "file:///etc/hosts", "gopher://example.com", "https://a.example/\r\nX: 1"})
    EXPECT_THROW(Destination::of(url), Error) << url;
}

}  // namespace
}  // namespace lochan::protocol

"""The pages, on the cluster of `tests/web/pages/scene.rs`."""

import re
from urllib.parse import quote

from browser import SCENE, BrowserTest
from playwright.sync_api import expect

NAMES = "tbody th > a"
SEARCHES = [("apps", "queue"), ("apps", "user"), ("nodes", "rack")]


def attempt_of(application):
    return application.replace("application", "appattempt") + "_000001"


class Pages(BrowserTest):
    def test_each_page_says_its_part_and_fits_the_screen(self):
        waiting, hostile = SCENE["waiting"], SCENE["hostile"]
        pages = {
            "overview": ("/", "1 unhealthy"),
            "about": ("/cluster/cluster", "Capacity Scheduler"),
            "applications": ("/cluster/apps", "1–50 of 117"),
            "running": ("/cluster/apps/RUNNING", "1–3 of 3"),
            "application": (f"/cluster/app/{waiting}", "Why it waits"),
            "managed": (f"/cluster/app/{SCENE['managed']}", "Logs"),
            "failed": (f"/cluster/app/{hostile['failed']}", "Diagnostics"),
            "attempt": (f"/cluster/appattempt/{attempt_of(waiting)}", SCENE["container"]),
            "container": (f"/cluster/container/{SCENE['container']}", "1 GB, 1 vcore"),
            "failure": (f"/cluster/failure/{waiting}", "does not recognise the proxy"),
            "nodes": ("/cluster/nodes", "60 nodes in 3 racks"),
            "unhealthy": ("/cluster/nodes/unhealthy", "1 node in 1 rack"),
            "node": (f"/cluster/node/{SCENE['held_node']}", "Its free room has been held"),
            "labels": ("/cluster/nodelabels", "10 GB of 16 GB"),
            "queues": ("/cluster/scheduler", "of guarantee"),
        }
        for name, (path, words) in pages.items():
            with self.subTest(name):
                self.open(path)
                self.assertIn(words, self.text())
                self.check_layout(name)

    def test_the_chart_follows_the_cluster_while_the_page_is_live(self):
        self.open("/cluster")
        self.follow(self.page.get_by_role("link", name="Go live").click)
        chart = self.page.get_by_role("img", name="Memory over time")
        expect(chart).to_have_attribute("aria-label", re.compile("Capacity: 464.GB"))
        with self.page.expect_event("load"):
            pass

    def test_search_sort_and_paging_work_together(self):
        self.open("/cluster/apps")
        self.page.get_by_role("searchbox").fill("BATCH day-1")
        self.follow(self.page.get_by_role("button", name="Search").click)
        newest_first = [f"Batch {number}" for number in range(109, 0, -2)]
        self.assertEqual(self.texts(NAMES), newest_first[:50])
        self.click("Next")
        self.assertEqual(self.texts(NAMES), newest_first[50:])
        self.click("Application")
        self.assertEqual(self.texts(NAMES), newest_first[::-1][:50])
        self.click("Last")
        self.assertIn("51–55 of 55", self.text())

        self.open("/cluster/apps")
        self.click("Memory")
        self.assertEqual(self.texts(NAMES)[:2], ["greedy", "trainer"])
        self.click("root.team.small")
        self.assertEqual(self.texts(NAMES), ["greedy"])
        self.click("Queue: root.team.small")
        self.assertIn("of 117", self.text())

    def test_an_application_says_first_why_it_waits(self):
        self.open(f"/cluster/app/{SCENE['waiting']}")
        why = self.text(".card:not(form)")
        self.assertIn("the queue root.team.small uses 56 GB", why)
        self.assertIn("yarn.scheduler.capacity.root.team.small.maximum-capacity", why)
        logs = f"http://{SCENE['container_node']}/node/containerlogs/{SCENE['container']}/alice"
        self.assertEqual(
            self.page.get_by_role("link", name="Logs").first.get_attribute("href"), logs
        )
        self.click("Next")
        self.assertIn("51–56 of 56", self.text())

    def test_only_a_web_address_becomes_a_link(self):
        self.open(f"/cluster/app/{SCENE['waiting']}")
        link = self.page.get_by_role("link", name="Open its UI")
        self.assertEqual(link.get_attribute("href"), "http://127.0.0.1:9/ui")
        holder = SCENE["holder"]
        for path in [f"app/{holder}", f"appattempt/{attempt_of(holder)}"]:
            self.open(f"/cluster/{path}")
            self.assertIn("javascript:alert(1)", self.text())
            self.assertEqual(self.page.locator('[href*="javascript"]').count(), 0)

    def test_markup_stays_text(self):
        markup, hostile = SCENE["markup"], SCENE["hostile"]
        paths = ["", "/apps", f"/node/{hostile['node']}", f"/node/{SCENE['sick_node']}"]
        paths += [f"/app/{hostile[name]}" for name in ("running", "failed", "rejected")]
        paths += [f"/appattempt/{attempt_of(hostile[name])}" for name in ("running", "failed")]
        paths += [f"/{page}?{key}={quote(markup)}" for page, key in SEARCHES]
        for path in paths:
            with self.subTest(path):
                self.open(f"/cluster{path}")
                self.assertIn("<script>document.title", self.text())
                self.assertEqual(self.page.locator("#injected, script, main img").count(), 0)
                self.assertTrue(self.page.title().endswith(" · ryarn"))

        self.open(f"/cluster/app/{hostile['rejected']}")
        self.assertEqual(self.page.locator("h1").text_content(), markup)
        self.assertEqual(self.page.locator("dd").nth(1).text_content(), markup)
        self.assertEqual(self.page.locator(".chip").text_content(), '<b id=injected>"tag"')
        self.check_layout("markup")
        self.follow(self.page.locator("dd a").nth(1).click)
        self.assertIn("1–1 of 1", self.text())
        self.open(f"/cluster/app/{hostile['failed']}")
        self.assertTrue(self.page.locator("pre").text_content().startswith(markup))

    def test_the_keyboard_alone_finds_and_kills_an_application(self):
        self.open("/cluster?user.name=carol")
        self.tab_to("Applications")
        self.press_enter()
        self.tab_to("Skip to the content")
        self.page.keyboard.press("Enter")
        self.page.keyboard.press("Tab")
        self.page.keyboard.type("doomed")
        self.press_enter()
        self.tab_to("doomed")
        self.press_enter()
        self.tab_to("Kill…")
        self.page.keyboard.press("Enter")
        self.check_layout("kill")
        self.tab_to("Kill the application")
        self.press_enter()
        self.assertTrue(self.page.url.endswith(SCENE["doomed"]))
        self.assertEqual(self.text(".badge"), "Killed")
        self.assertIn("carol", self.text("pre"))
        self.assertEqual(self.page.locator("form").count(), 0)

    def test_the_queue_tree_has_each_partition(self):
        self.open("/cluster/scheduler")
        self.assertEqual(self.texts("tbody th a"), ["default", "team", "small", "large"])
        self.click("team")
        self.assertEqual(self.texts("tbody th a"), ["small", "large"])
        small = "Uses 56 GB, guarantee 22.4 GB, maximum 56 GB, demand 70 GB"
        self.assertEqual(self.first_bar(), small)
        self.click("root")
        self.click("gpu")
        self.assertEqual(
            self.first_bar(), "Uses 10 GB, guarantee 16 GB, maximum 16 GB, demand 15 GB"
        )
        self.click("Vcores")
        self.assertRegex(self.first_bar(), "^Uses 2, .* demand 3$")

    def test_the_map_shows_states_and_holds_and_leads_to_nodes(self):
        self.open("/cluster/nodes")
        squares = ["a[href]", "a.held", "a.sick", "a.down"]
        counts = [self.page.locator(f".racks .cells {it}").count() for it in squares]
        self.assertEqual(counts, [60, 1, 1, 1])
        self.follow(self.page.locator(".racks a.held").click)
        self.assertEqual(self.text("h1"), SCENE["held_node"])
        self.click(SCENE["holder"])
        self.assertIn("has been reserved for it", self.text())

    def test_the_map_gets_coarser_with_more_nodes(self):
        for name, query, selector, count in [
            ("rack-squares", "", "div.cells a", 72),
            ("rack-bars", "?q=big", ".spread", 2),
            ("small-squares", "?rack=/big0", ".dense .cells a", 785),
        ]:
            self.open(f"/cluster/nodes{query}", "crowd")
            self.assertEqual(self.page.locator(selector).count(), count)
            self.check_layout(name)

    def first_bar(self):
        return self.page.locator(".share title").first.text_content().replace("\xa0", " ")

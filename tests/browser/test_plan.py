"""The plan, on the cluster of `tests/web/pages/plan.rs`."""

from browser import SCENE, BrowserTest


class Plan(BrowserTest):
    def test_it_shows_risks_costs_and_reservations(self):
        self.open("/cluster")
        self.tab_to("Plan")
        self.press_enter()
        self.assertIn(f"{SCENE['risky']} of dave", self.text(".notice"))
        self.assertIn("a node that was ordered for it is late", self.text(".notice"))
        costs = self.text("section:has-text('Cost per user')")
        self.assertRegex(costs, r"<i id=injected>\n0 kept, 1 failed, 0 rejected\s+0\.00[1-9]")
        for words in ["<script>document.title", "half-hourly", "4 GB for dr.who", "<no quota>"]:
            self.assertIn(words, self.text(".lanes"))
        self.assertEqual(self.page.locator("#injected, script").count(), 0)
        self.check_layout("plan")

    def test_bars_are_where_their_times_are(self):
        self.open("/cluster/plan")
        now = self.page.locator(".lane .mark").first.bounding_box()["x"]
        running, waiting = (self.bar(name).bounding_box() for name in ("running", "waiting"))
        self.assertLess(running["x"], now + 2)
        self.assertAlmostEqual(waiting["width"], running["width"], delta=3)
        self.assertGreater(waiting["x"], running["x"] + 2.9 * running["width"])
        self.assertEqual(self.bar("risky").get_attribute("class"), "risky")
        self.click("1 d")
        # One reservation is for once, and the other for every half hour.
        self.assertIn(self.page.locator(".lane .reserved").count(), (49, 50))

    def test_an_application_shows_its_agreement(self):
        self.open("/cluster/plan")
        self.follow(self.bar("waiting").click)
        self.assertIn("waits for the nodes of its agreement", self.text(".notice"))
        agreement = self.text("section:has(h2:text-is('Agreement'))")
        for words in ["Waiting", "3 × own, for 22 min", "50.00", "At most 3.96"]:
            self.assertIn(words, agreement)
        self.check_layout("agreement")
        self.open(f"/cluster/app/{SCENE['rejected']}")
        self.assertIn("Rejected", self.text("section:has(h2:text-is('Agreement'))"))

    def bar(self, name):
        return self.page.locator(f".lane a[href$='{SCENE[name]}'] rect").first

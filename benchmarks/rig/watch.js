/** Watches a page from a key press or a command until a mark is painted in a reply, and then until it is still. */
function watch(mark, replies) {
  const STILL = 200; // milliseconds
  const seen = { started: 0, isShown: false };
  const [tasks, keys] = [[], []];
  addEventListener("keydown", (event) => (seen.started ||= event.timeStamp), { capture: true, once: true });

  const timings = new PerformanceObserver((list) => {
    for (const { entryType, name, duration } of list.getEntries()) {
      if (entryType === "longtask") tasks.push(duration);
      else if (name === "keydown") keys.push(duration);
    }
  });
  timings.observe({ type: "longtask" });
  timings.observe({ type: "event", durationThreshold: 16 });

  // Only what has changed is read, and of a long text only its end.
  const hasMark = (node) =>
    (node instanceof Text ? node.substringData(Math.max(node.length - 40, 0), 40) : node.textContent).includes(mark);
  const replyOf = (node) => {
    const element = node instanceof Element ? node : node.parentElement;
    return element?.closest(replies) ?? [...(element?.querySelectorAll(replies) ?? [])].find(hasMark);
  };

  seen.result = new Promise((resolve) => {
    let reply, time, timer;
    const end = () => {
      mutations.disconnect();
      timings.disconnect();
      resolve({
        time,
        longest_task: Math.max(0, ...tasks),
        slowest_key: Math.max(0, ...keys),
        text: reply.textContent,
        is_markdown: [...reply.querySelectorAll("strong")].at(-1)?.textContent === "Done",
      });
    };
    const endWhenStill = () => (clearTimeout(timer), (timer = setTimeout(end, STILL)));
    const painted = () => {
      [time, seen.isShown] = [performance.now() - seen.started, true];
      endWhenStill();
    };
    const mutations = new MutationObserver((records) => {
      if (seen.isShown) endWhenStill();
      if (reply) return;
      const changed = records.flatMap((record) => (record.type === "childList" ? [...record.addedNodes] : record.target));
      reply = changed.filter(hasMark).map(replyOf).find(Boolean);
      if (reply) requestAnimationFrame(() => scheduler.postTask(painted, { priority: "user-blocking" }));
    });
    mutations.observe(document.body, { childList: true, characterData: true, subtree: true });
  });
  window.seen = seen;
}

/**
 * Runs in the browser. It fetches the page again and changes only what differs, so that a
 * selection, the focus and an open note survive.
 */
export const SCRIPT = `
const live = document.getElementById('live');
const lost = document.getElementById('lost');
const LOST_AFTER_MS = 4000;
let heardAt = new Date();

function localise(root) {
  for (const time of root.querySelectorAll('time')) {
    const at = new Date(time.dateTime);
    const isToday = at.toDateString() === new Date().toDateString();
    const day = isToday ? {} : { month: 'short', day: 'numeric' };
    const hour = { hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' };
    time.textContent = at.toLocaleString([], { ...day, ...hour });
  }
}

const isSame = (a, b) => a.nodeName === b.nodeName && a.dataset?.key === b.dataset?.key;

function morph(old, next) {
  if (old.nodeName === 'BUTTON' || old.isEqualNode(next)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = next.nodeValue);
  for (const name of old.getAttributeNames())
    if (name !== 'open' && !next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) old.setAttribute(name, value);
  const wanted = [...next.childNodes];
  wanted.forEach((child, at) => {
    const match = [...old.childNodes].slice(at).find((one) => isSame(one, child));
    const there = old.childNodes[at] ?? null;
    if (match !== there) old.insertBefore(match ?? child, there);
    if (match) morph(match, child);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

function showContact(isLost) {
  lost.hidden = !isLost;
  live.classList.toggle('stale', isLost);
  if (!isLost) return;
  const words = 'No contact with quorate since ' + heardAt.toLocaleString() + '. All below is out of date.';
  if (lost.textContent !== words) lost.textContent = words;
  document.title = 'NO CONTACT · quorate';
}

async function poll() {
  try {
    const here = location.origin + location.pathname;
    const response = await fetch(here, { signal: AbortSignal.timeout(LOST_AFTER_MS) });
    const page = new DOMParser().parseFromString(await response.text(), 'text/html');
    const next = page.getElementById('live');
    localise(next);
    morph(live, next);
    document.title = page.title;
    heardAt = new Date();
    showContact(false);
  } catch {
    showContact(true);
  }
  setTimeout(poll, Number(document.body.dataset.pollMs));
}

document.addEventListener('click', async ({ target }) => {
  if (target.nodeName !== 'BUTTON') return;
  const code = target.parentNode.querySelector('code');
  try {
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = 'Copied';
  } catch {
    getSelection().selectAllChildren(code);
    target.textContent = 'Selected';
  }
  setTimeout(() => (target.textContent = 'Copy'), 2000);
});

localise(live);
setTimeout(poll, Number(document.body.dataset.pollMs));
`;

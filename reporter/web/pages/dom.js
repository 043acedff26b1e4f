// Builds elements. Text only ever becomes a text node, so nothing that a user wrote can be markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown) | Record<string, string>>} attributes
 * @param {Content[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), value);
    } else if (typeof value === "object" && value !== null) {
      Object.entries(value).forEach(([property, setting]) => element.style.setProperty(property, setting));
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  append(element, children);
  return element;
}

/**
 * @param {Element} parent
 * @param {Content} content
 */
function append(parent, content) {
  if (Array.isArray(content)) {
    content.forEach((item) => append(parent, item));
  } else if (content) {
    parent.append(content);
  }
}

/**
 * Returns a function that selects again, in new content, the text that is selected within the element now.
 * @param {Element} parent
 */
function keepSelection(parent) {
  const selection = getSelection();
  const range = selection?.rangeCount && !selection.isCollapsed ? selection.getRangeAt(0) : null;
  if (!range?.toString() || !parent.contains(range.commonAncestorContainer)) {
    return () => {};
  }
  const [text, before] = [range.toString(), new Range()];
  before.setStart(parent, 0);
  before.setEnd(range.startContainer, range.startOffset);
  const earlier = before.toString().split(text).length - 1;
  return () => {
    const parts = (parent.textContent ?? "").split(text);
    const start = parts.slice(0, earlier + 1).join(text).length;
    const [again, texts] = [new Range(), document.createTreeWalker(parent, NodeFilter.SHOW_TEXT)];
    for (let offset = 0; parts.length > earlier + 1 && texts.nextNode(); offset += texts.currentNode.nodeValue?.length ?? 0) {
      const end = offset + (texts.currentNode.nodeValue?.length ?? 0);
      if (offset <= start && start < end) {
        again.setStart(texts.currentNode, start - offset);
      }
      if (start + text.length <= end) {
        again.setEnd(texts.currentNode, start + text.length - offset);
        selection?.removeAllRanges();
        selection?.addRange(again);
        return;
      }
    }
  };
}

/**
 * Replaces an element's content. Its lists stay where they were scrolled to, selected text stays selected, and the keyboard's focus stays on
 * whatever has the same data-key or name, or else the same place.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function fill(parent, ...content) {
  const focused = document.activeElement !== parent && parent.contains(document.activeElement) ? document.activeElement : null;
  const controls = () => [...parent.querySelectorAll("a, button, input, select, textarea, summary, [tabindex]")];
  const keyOf = (/** @type {Element} */ element) => element.getAttribute("data-key") ?? element.getAttribute("name");
  const place = focused ? controls().indexOf(focused) : -1;
  const scrolled = [...parent.querySelectorAll(".scrolls")].map((list) => [list.scrollLeft, list.scrollTop]);
  const selectAgain = keepSelection(parent);
  parent.replaceChildren();
  append(parent, content);
  parent.querySelectorAll(".scrolls").forEach((list, i) => scrolled[i]?.some(Boolean) && list.scrollTo(scrolled[i][0], scrolled[i][1]));
  const again = focused && (keyOf(focused) ? controls().find((control) => keyOf(control) === keyOf(focused)) : controls()[place]);
  if (again instanceof HTMLElement && again.tagName === focused?.tagName) {
    again.focus({ preventScroll: true });
  }
  selectAgain();
}

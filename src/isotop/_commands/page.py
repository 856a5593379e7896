"""--output with an .html."""

import math

from isotop._commands import fitting, moments, report
from isotop._commands.options import Options
from isotop._display.export.page.document import save_page
from isotop._display.export.page.story import Story, story_of
from isotop._insight.comparison import compare
from isotop._session import Session
from isotop.render._camera import chosen_camera
from isotop.views._protocol import SavedView


def save(options: Options, session: Session) -> None:
    assert options.output
    view, story = session.view, None
    if isinstance(view, SavedView) and options.against:
        view, story = _comparison(options, session, view)
    elif isinstance(view, SavedView):
        if math.isfinite(until := moments.span(options).until) and not (options.at or options.fit):
            view.travel(until)
        story = _story(options, session, view)
    origin = ("a made-up machine",) if options.demo else session.origin
    camera = chosen_camera(options.camera)
    save_page(view, options.output, story, origin, not options.no_legend, camera)


def _story(options: Options, session: Session, view: SavedView) -> Story:
    figures = report.with_remarks(report.asked_for(options, session.history), options.opened)
    selection = report.selection_of(options)._replace(sort="cpu", by="plot")
    return story_of(view, figures, moments.span(options), moments.now(options), selection)


def _comparison(options: Options, session: Session, like: SavedView) -> tuple[SavedView, Story]:
    before, after = fitting.carved(options, like, fitting.both_spans(options, session.history))
    story = _story(options, session, after)
    earlier = report.compared_with(options, session.history, story.selection)
    earlier = report.with_remarks(earlier, options.opened_before)
    changes = compare(story.report, earlier, story.selection, by_any=True)
    return after, story.against(before, changes)

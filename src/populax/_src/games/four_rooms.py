"""OpenSpiel's four rooms, in its intended form."""

from populax._src.games.walkers import Explorers


class FourRooms(Explorers):
    """Spread out from one corner through four connected rooms.

    The floor plan is that of OpenSpiel's four-rooms setting. The only reward is to be away from the crowd.
    """

    horizon: int = 40
    floor_plan: tuple[str, ...] = (
        "#############",
        "#     #     #",
        "#     #     #",
        "#           #",
        "#     #     #",
        "#     #     #",
        "### ##### ###",
        "#     #     #",
        "#     #     #",
        "#           #",
        "#     #     #",
        "#     #     #",
        "#############",
    )

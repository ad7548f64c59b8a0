"""OpenSpiel's maze."""

from populax._src.games.walkers import Explorers


class Maze(Explorers):
    """Spread out from one corner of a maze.

    The floor plan is that of OpenSpiel's maze setting. The only reward is to be away from the crowd.
    """

    horizon: int = 100
    floor_plan: tuple[str, ...] = (
        "######################",
        "#      #     #     # #",
        "#      #     #     # #",
        "######    #  # ##  # #",
        "#         #  # #   # #",
        "#         #  # ### # #",
        "#  ########  #   #   #",
        "#    # # #  ##   #   #",
        "#    # # #     # # ###",
        "#    # # #     # # # #",
        "###### # ####### # # #",
        "#  #         #   # # #",
        "#  # ## ###  #   # # #",
        "## # #    #  ##### # #",
        "## # # #  #      # # #",
        "#    # ####        # #",
        "# ####  # ########   #",
        "#       #  #   # ### #",
        "#  #  # #  # # #   # #",
        "# ##### #    # #     #",
        "#            #       #",
        "######################",
    )

"""What a recording holds. Each topic's channel number is its place in `TOPICS`, from 1."""

FORMAT_VERSION = 1

TICK, ESTIMATE, SNAPSHOT = "/tick", "/estimate", "/snapshot"
MAP, MAP_DETAILS = "/map", "/map/details"
IMAGE, HAZARD, NAVIGATION_IMAGE = "/camera/image", "/camera/hazard", "/navigation/image"
RUN, POLICY, EVENTS = "/run", "/policy", "/events"
TRANSFORM, FOOTHOLDS, LOG = "/tf", "/footholds", "/log"

# The core writes the first three by number.
TOPICS = (
    *(TICK, ESTIMATE, SNAPSHOT, MAP, MAP_DETAILS, IMAGE, HAZARD, NAVIGATION_IMAGE),
    *(RUN, POLICY, EVENTS, TRANSFORM, FOOTHOLDS, LOG),
)
CHANNELS = {topic: number for number, topic in enumerate(TOPICS, 1)}

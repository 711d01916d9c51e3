package gcloudtest

import (
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/cloudscheduler/v1"
)

func (c *Cloud) schedulerRoutes() []route {
	const api, one = "cloudscheduler", " /v1/(PROJECT/locations/*/jobs/*)"
	get := func(r *request) (*cloudscheduler.Job, error) {
		if place := strings.Split(r.name, "/")[3]; !slices.Contains(c.SchedulerLocations, place) {
			return nil, invalid("Location '%s' is not a valid location", place)
		}
		return getter(c.Schedules)(r)
	}
	return []route{
		on("GET /v1/PROJECT/locations", api, "cloudscheduler.locations.list", func(r *request) (found cloudscheduler.ListLocationsResponse, _ error) {
			places, next := page(r, c.SchedulerLocations)
			for _, place := range places {
				found.Locations = append(found.Locations, &cloudscheduler.Location{LocationId: place})
			}
			found.NextPageToken = next
			return found, nil
		}),
		on("GET"+one, api, "cloudscheduler.jobs.get", get),
		on("POST /v1/(PROJECT/locations/*)/jobs", api, "cloudscheduler.jobs.create", c.createSchedule),
		on("DELETE"+one, api, "cloudscheduler.jobs.delete", func(r *request) (empty, error) {
			_, err := get(r)
			delete(c.Schedules, r.name)
			return empty{}, err
		}),
		on("PATCH"+one, api, "cloudscheduler.jobs.update", func(r *request) (*cloudscheduler.Job, error) {
			asked, err := decode[cloudscheduler.Job](r)
			if err != nil || r.query("updateMask") != "schedule,timeZone" {
				return nil, invalid("only the schedule and its time zone can be changed here")
			}
			found, err := get(r)
			if err == nil {
				found.Schedule, found.TimeZone = asked.Schedule, asked.TimeZone
			}
			return found, err
		}),
	}
}

func (c *Cloud) createSchedule(r *request) (*cloudscheduler.Job, error) {
	made, err := decode[cloudscheduler.Job](r)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(c.SchedulerLocations, path.Base(r.name)), !strings.HasPrefix(made.Name, r.name+"/jobs/"), len(strings.Fields(made.Schedule)) != 5:
		return nil, invalid("the location, the name or the schedule is not valid")
	case c.Schedules[made.Name] != nil:
		return nil, exists(made.Name)
	}
	if err := c.actAs(r.caller, made.HttpTarget.OauthToken.ServiceAccountEmail); err != nil {
		return nil, err
	}
	made.State, c.Schedules[made.Name] = "ENABLED", made
	return made, nil
}

// FireSchedules sends each schedule's request, as its account, to this project's Cloud Run.
func (c *Cloud) FireSchedules() {
	c.t.Helper()
	var requests []*http.Request
	c.With(func(*State) {
		for _, schedule := range c.Schedules {
			target := schedule.HttpTarget
			request := httptest.NewRequest(target.HttpMethod, strings.TrimPrefix(target.Uri, "https://run.googleapis.com"), nil)
			request.Header.Set("Authorization", "Bearer "+c.issue(target.OauthToken.ServiceAccountEmail).AccessToken)
			requests = append(requests, request)
		}
	})
	for _, request := range requests {
		answer := httptest.NewRecorder()
		c.serve(answer, request)
		if answer.Code != http.StatusOK {
			c.t.Fatalf("a schedule's request failed: %s", answer.Body)
		}
	}
}

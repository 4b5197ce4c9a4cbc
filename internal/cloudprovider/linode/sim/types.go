package linodesim

import "net/http"

type plan struct {
	class                    string
	cpus, gpus, memory, disk int
	hourly, hourlyInSaoPaulo float64
}

var plans = map[string]plan{
	"g6-standard-2":    {"standard", 2, 0, 4096, 81920, 0.036, 0.05},
	"g6-dedicated-2":   {"dedicated", 2, 0, 4096, 81920, 0.054, 0.076},
	"g7-premium-2":     {"premium", 2, 0, 4096, 81920, 0.065, 0.09},
	"g6-standard-4":    {"standard", 4, 0, 8192, 163840, 0.072, 0.101},
	"g1-gpu-rtx6000-1": {"gpu", 8, 1, 32768, 655360, 1.5, 1.5},
}

func getType(r *http.Request) (object, *refusal) {
	p, ok := plans[r.PathValue("type")]
	if !ok {
		return nil, notFound
	}
	return object{
		"id": r.PathValue("type"), "class": p.class, "vcpus": p.cpus, "gpus": p.gpus, "memory": p.memory, "disk": p.disk, "successor": nil,
		"price":         object{"hourly": p.hourly},
		"region_prices": []object{{"id": "br-gru", "hourly": p.hourlyInSaoPaulo}},
	}, nil
}
